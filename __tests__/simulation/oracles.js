// What must hold in every run. Facts come from the fakes, the person and the journal's events. The engine's state is
// asked only for the shape of the tree and what its plans say, unless that state is what is being judged.
import { isDeepStrictEqual as same } from "node:util";
import { AUDIT, ROOT } from "../../scripts/model/names.ts";
import { replay } from "../../scripts/model/reduce.ts";
import { Tree } from "../../scripts/model/tree.ts";
import { findingsAndNotes } from "../../scripts/proof/grade.ts";
import { replayJournal } from "../../scripts/store/load.ts";
import { CHECK_ORACLES } from "./check-oracles.js";
import {
  anyOf,
  costOf,
  eventsOf,
  hasPassedFiles,
  isWithin,
  landingIn,
  restarts,
  resultBefore,
  unsealed,
  when,
  whyStopped,
  workIn,
} from "./facts.js";
import { SECRET } from "./scenario.js";
import { STEERING_ORACLES, unansweredBy } from "./steering-oracles.js";

const HOUR = 3_600_000;

function differenceFromReplay({ run: { workspace }, tree }) {
  const differs = ({ state }) =>
    Object.keys(tree.state).find((key) => key !== "journal" && !same(state[key], tree.state[key]));
  const key = differs(replayJournal(workspace));
  return key && `a replay of the journal differs from the live state in "${key}"`;
}

/**
 * Each oracle may have a function for each moment, and returns a text to object:
 *
 *   event    an event has reached the journal, and the state holds its whole decision
 *   turn     an agent is about to start
 *   crash    the engine is about to die; recover: it has, and `history` is what is left
 *   stop     an owner has left in good order, for a reason, or with none if it only answered requests
 *   wait     a few minutes have passed
 *   end      the run is over
 */
export const ORACLES = {
  // Not a rule: it tells the others which turns the journal has the end of.
  bookkeeping: {
    event: when("turn_ended", (world, event) => {
      const number = eventsOf(world, "turn_started", event.task).length;
      for (const turn of world.run.turnsOf(event.task)) if (turn.number === number) turn.recorded = event;
    }),
    recover({ run, history }) {
      for (const turn of run.turns) if (turn.recorded?.seq > history.length) turn.recorded = null;
    },
  },

  ...CHECK_ORACLES,
  ...STEERING_ORACLES,

  "replay equals the live state": {
    crash: differenceFromReplay,
    stop: differenceFromReplay,
    recover({ run: { workspace }, history }) {
      const state = JSON.parse(workspace.fs.readText(workspace.file("state.json")));
      if (!state) return false;
      if (state.journal.seq > history.length) return "state.json is ahead of the journal";
      const [caughtUp, whole] = [
        replay(JSON.parse(JSON.stringify(history.slice(state.journal.seq))), new Tree(state)),
        replayJournal(workspace),
      ];
      caughtUp.state.journal.bytes = whole.state.journal.bytes;
      return !same(caughtUp.state, whole.state) && "state.json and the later events differ from the whole journal";
    },
  },

  "no accepted task runs again": {
    turn: (world, { task }) =>
      task !== ROOT &&
      task !== AUDIT &&
      eventsOf(world, "task_accepted", task).length > 0 &&
      `${task} starts another turn`,
    event: when("result_moved", (world, { tasks, seq }) =>
      anyOf(tasks, (task) => {
        const earlier = eventsOf(world, "result_moved").find((one) => one.seq < seq && one.tasks.includes(task));
        return earlier && `${task} landed at event ${earlier.seq} already`;
      }),
    ),
  },

  "no task has two agents": {
    turn({ run: { agents } }, { task, number, agentId }) {
      if (agents.live.some((one) => one.task === task)) return `${task} starts a turn while another is live`;
      if (agents.released.has(agentId)) return `${agentId} takes a turn after its release`;
      return (
        agents.turns.some((one) => one.task === task && one.number === number) &&
        `turn ${number} of ${task} starts twice`
      );
    },
  },

  "a turn goes only to a named agent that is not out, and brings nothing of another's": {
    turn({ run }, { task, type, program = "main", model, followUp, agentId }) {
      const { fallbackAgents, verifierAgent } = run.settings;
      if (!["main", ...fallbackAgents, type === "verifier" && verifierAgent].includes(program))
        return `${program} takes a turn of ${task}`;
      if (model && program !== "main") return `${program} is sent the model ${model.id}`;
      const last = run.turns.findLast((one) => one.agentId === agentId);
      return (
        followUp !== null && (last?.program ?? "main") !== program && `${program} lacks the whole prompt of ${task}`
      );
    },
    event: when("turn_started", ({ history }, { program, at }) => {
      const last = history.findLast(
        ({ type, outage }) => outage?.program === program || type === "run_stopping" || type === "run_stopped",
      );
      // An outage may also be met while the run is stopping.
      const turns = history.filter(({ type }) => /^run_(stopping|stopped|resumed)$/.test(type));
      const isCleared =
        history.some(({ type, seq }) => type === "settings_changed" && seq > last?.seq) ||
        turns.some(({ type, seq }, at) => type === "run_resumed" && seq > last?.seq && turns[at - 1]?.stop);
      const isOut = last?.outage?.until > at && !last.outage.isOnTrial;
      return isOut && !isCleared && `${program} is out until ${last.outage.until}`;
    }),
  },

  "nothing lands unverified": {
    event: when("landing_queued", (world, { task }) => {
      const { tree, run, history } = world;
      const isRequeued = history.findLast(
        (one) => one.task === task && /^(conflict_found|verifiers_called)$/.test(one.type),
      );
      if (isRequeued.type === "conflict_found") return false;
      const files = run.git.files(tree.row(task).commit);
      return anyOf(tree.verifiers(task), ({ name, listed, late }) => {
        const hasPassed = run.turnsOf(name).some((turn) => hasPassedFiles(turn, files));
        return listed && !late && !hasPassed && `${name} has not passed the files of ${task}`;
      });
    }),
  },

  "work that failed a verdict lands only with a later pass": {
    event: when("result_moved", (world, event) => {
      const { git, turns } = world.run;
      const { before, merged } = landingIn(world, event);
      const verdicts = turns.filter(({ type, task, recorded }) => type === "verifier" && task !== AUDIT && recorded);
      return anyOf(world.tree.state.failedVerdicts ?? [], (failed) => {
        const holds = (commit) => git.ancestors(commit).has(failed.commit);
        if (failed.late || failed.paths.length === 0 || holds(before)) return false;
        return anyOf(merged, ([task, commit]) => {
          const hasPassed = verdicts.some(
            ({ passes, start, at }) => passes && holds(start) && at >= Date.parse(failed.at),
          );
          return holds(commit) && !hasPassed && `${task} lands what ${failed.verifier} failed`;
        });
      });
    }),
  },

  "a run succeeds only with its audit's pass, or a finding": {
    event: when("run_stopping", (world, { stop }) => {
      const { run, tree } = world;
      const isWanted = run.settings.audit ?? tree.state.planner === "agent";
      if (!isWanted) return run.turnsOf(AUDIT).length > 0 && "an audit ran that nobody asked for";
      if (stop.reason !== "succeeded" || eventsOf(world, "result_moved", ROOT).length === 0) return false;
      const last = run.turnsOf(AUDIT).at(-1);
      const unheard = eventsOf(world, "news_added").find(
        ({ news }) => news.kind === "steer" && !last?.prompt.includes(unsealed(news.text)),
      );
      if (last && hasPassedFiles(last, run.git.files(tree.root.commit)) && !unheard) return false;
      const isOwnedUpTo = findingsAndNotes(tree).findings.some(({ kind }) => kind === "no-audit");
      return !isOwnedUpTo && "no audit passed these files with every steer, and no finding says so";
    }),
  },

  "nothing cancelled lands or starts": {
    event: (world, event) =>
      anyOf({ result_moved: event.tasks, turn_started: [event.task] }[event.type] ?? [], (task) => {
        const why = whyStopped(world, task);
        return why && `${event.type} for ${task}, after the ${why}`;
      }),
  },

  "a turn starts only if the budget may cover it": {
    event: when("turn_started", (world, { task }) => {
      const { run, tree } = world;
      const { maxCostUsd = 100 } = run.settings.limits;
      const ended = eventsOf(world, "turn_ended");
      // No honest forecast is below the cheapest turn of its type so far, or a dollar if there has been none.
      const least = ({ type }) =>
        Math.min(1, ...ended.filter((one) => tree.row(one.task).type === type).map(({ usage }) => usage.costUsd ?? 0));
      const atWork = tree.rows.filter(({ turn }) => turn);
      const needed = atWork.reduce((sum, row) => sum + least(row), costOf(ended));
      const isTooMany = atWork.length > 1 && maxCostUsd !== "none" && needed > maxCostUsd;
      return isTooMany && `${task} starts, though the turns at work need $${needed} of $${maxCostUsd}`;
    }),
  },

  "a limit that the user set pauses the run when an agent reports nothing": {
    event: when("turn_started", ({ run, history }, { task }) => {
      if (typeof run.settings.limits.maxCostUsd !== "number") return false;
      const sinceResume = history.slice(history.findLastIndex(({ type }) => type === "run_resumed") + 1);
      const isSilentAnswer = ({ type, resultStatus, usage, task: who }, index) =>
        type === "turn_ended" &&
        resultStatus === "finished" &&
        usage.costUsd === null &&
        sinceResume[index + 1]?.type === "handed_off" &&
        sinceResume[index + 1].task === who;
      const silent = sinceResume.find(isSilentAnswer);
      return silent && `${task} starts after ${silent.task} reported nothing`;
    }),
  },

  "no limit is passed": {
    turn(world, turn) {
      const { agents, settings } = world.run;
      const { maxParallel, maxAgents } = settings.limits;
      // A planner that was steered waits for no slot.
      const inSlots = [...agents.live, turn].filter(({ task }) => !unansweredBy(world, task)).length;
      if (inSlots > maxParallel) return `${inSlots} turns at once, with a limit of ${maxParallel}`;
      const started = new Set(
        [...agents.turns, turn].filter(({ task }) => task !== AUDIT).map(({ agentId }) => agentId),
      ).size;
      return started > maxAgents && `${started} agents, with a limit of ${maxAgents}`;
    },
    event: when("turn_started", (world, { task, agentType }) => {
      const { run, tree, history } = world;
      const { maxCostUsd, maxPlannerTurns } = run.settings.limits;
      const row = tree.row(task);
      const spentIn = (scope) => costOf(run.turns.filter((one) => one.recorded && isWithin(one.task, scope)));
      if (spentIn(ROOT) >= maxCostUsd) return `${task} starts with $${spentIn(ROOT)} spent of $${maxCostUsd}`;
      const broke = tree.lineage(row).find(({ name, spec }) => spentIn(name) >= spec.budgetUsd);
      if (broke) return `${task} starts with the budget of ${broke.name} spent`;

      const answers = run.turnsOf(task).filter((one) => one.plan && one.recorded?.resultStatus === "finished").length;
      if (agentType.endsWith("planner") && answers >= maxPlannerTurns) return `${task} has had its ${answers} turns`;
      const sinceRestart = history.slice(history.findLastIndex((one) => restarts(one, task)) + 1);
      const attempts = 1 + sinceRestart.filter((one) => one.task === task && one.usesAttempt).length;
      if (attempts > (row.spec.maxAttempts ?? 3)) return `${task} starts attempt ${attempts}`;
      const lifted = eventsOf(world, "andon_lifted").flatMap(({ cords }) => cords);
      return (
        eventsOf(world, "andon_raised").some(({ cord }) => !lifted.includes(cord.id)) && `${task} starts under Andon`
      );
    }),
    end: ({ run }) =>
      anyOf(run.turns, ({ task, at, endedAt, timeoutSec, attached }) => {
        const seconds = (endedAt - at) / 1000;
        return !attached && seconds > timeoutSec + 1 && `a turn of ${task} took ${seconds} s of its ${timeoutSec}`;
      }),
  },

  "a request counts once": {
    end: (world) =>
      anyOf(world.person.requests, ([id, { request, reply }]) => {
        const times = eventsOf(world, "request_applied").filter((one) => one.id === id).length;
        // These are also granted when there is nothing to do.
        const least = reply?.ok && !/^(kill|andon)/.test(request.type) ? 1 : 0;
        const most = reply?.ok === false ? 0 : 1;
        if (times < least || times > most) return `${JSON.stringify({ request, reply })} counted ${times} times`;
        if (request.type !== "steer") return false;
        const told = eventsOf(world, "news_added").filter(({ news }) => unsealed(news.text) === request.text).length;
        if (told !== times) return `"${request.text}" is in the news ${told} times`;
        const isDue = times > 0 && request.task === ROOT && world.tree.state.status === "succeeded";
        const isHeard = world.run.turnsOf(ROOT).some(({ prompt }) => prompt.includes(request.text));
        return isDue && !isHeard && `the run succeeded, and no planner was told "${request.text}"`;
      }),
  },

  "no work is lost": {
    event(world, event) {
      if (event.commit && !world.run.git.isWhole(event.commit)) return `${event.type} names a commit that is gone`;
      if (event.type === "commit_rebuilt") return `no ref held the commit of ${event.task}`;
      if (event.type !== "result_moved") return false;
      const { git } = world.run;
      const after = git.files(event.commit);
      const gone = workIn(git.files(resultBefore(world, event.task, event.seq))).find((path) => !after[path]);
      return gone && `${event.type} takes ${gone} out of the result of ${event.task}`;
    },
    stop: ({ run: { git }, tree }, reason) =>
      reason &&
      anyOf(
        tree.rows,
        ({ branch, commit }) => commit && git.branches.get(branch) !== commit && `${branch} is not at ${commit}`,
      ),
    end(world) {
      const { run, tree } = world;
      const { git } = run;
      const reported = tree.rows.reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0);
      if (reported !== costOf(run.turns))
        return `the agents spent $${costOf(run.turns)}, and the run counts $${reported}`;
      const result = run.resultFiles();
      const landed = new Set(eventsOf(world, "result_moved").flatMap(({ tasks }) => tasks));
      return anyOf(run.turns, ({ task, number, type, commit, made }) => {
        if (type !== "worker" || made.length === 0) return false;
        const row = tree.row(task);
        const isKept = git.ancestors(git.branches.get(row.branch)).has(commit);
        const isOwnedUpTo = eventsOf(world, "attention").some(({ message }) =>
          message.startsWith(`${task}: git lost the work of turn ${number},`),
        );
        if (!isKept && !isOwnedUpTo) return `turn ${number} of ${task} is on no branch`;
        const isInResult = tree.lineage(row).every(({ name }) => name === ROOT || landed.has(name));
        const missing = workIn(git.files(row.commit)).find((path) => path.startsWith(`work/${task}/`) && !result[path]);
        return isInResult && missing && `${task} has landed, and the result lacks ${missing}`;
      });
    },
  },

  "secrets stay out of the record, and still work": {
    event: (_, event) => JSON.stringify(event).includes(SECRET) && `${event.type} holds the secret`,
    turn({ run }, { task, prompt, plan, setup }) {
      if (`${plan} ${setup.line}`.includes("[redacted")) return `${task} is given a plan or setup without its secret`;
      const goal = unsealed(run.tree.state.goal);
      return !prompt.includes(goal) && `the prompt of ${task} lacks the goal "${goal}"`;
    },
    end: ({ run }) =>
      anyOf(run.workspace.fs.files, ([path, text]) => {
        const isPrivate = /\/(local\.json|plan\.json|plans\/|inbox\/)/.test(path);
        return !isPrivate && text.includes(SECRET) && `${path} holds the secret`;
      }),
  },

  "every run ends": {
    event: (_, { seq }) => seq > 5000 && "it has written 5,000 events",
    wait: ({ run, history }) =>
      run.clock.now() - Date.parse(history.at(-1).at) > 3 * HOUR && "nothing has happened for three hours",
    end: ({ run: { agents } }) =>
      anyOf(agents.turns, ({ agentId, ending }) => !ending && `${agentId} is still at work`),
  },
};
