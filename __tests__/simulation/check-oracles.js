// The oracles about checks: what may land, what may succeed, and what may run.
import { isDeepStrictEqual as same } from "node:util";
import { linesOf } from "../../scripts/model/checks.ts";
import { ROOT } from "../../scripts/model/names.ts";
import { anyOf, checksOf, eventsOf, landingIn, ranOn, resultBefore, unsealed, when } from "./facts.js";
import { SECRET, testsIn } from "./scenario.js";

export const CHECK_ORACLES = {
  "nothing lands unchecked": {
    event: when("result_moved", (world, event) => {
      const { git } = world.run;
      const { before, merged } = landingIn(world, event);
      if (before !== resultBefore(world, event.task, event.seq)) return "the landing is not the result with its tasks";
      if (Object.values(git.files(event.commit)).some((text) => text.startsWith("<<<<<<<")))
        return "conflict markers land";
      const wasRed = (line) =>
        [line, "install", `install --token ${SECRET}`, "install --broken"].some((one) =>
          ranOn(world, one, before, false),
        );
      const unproven = checksOf(world, event.task).find(
        (line) => !ranOn(world, line, event.commit, true) && !wasRed(line),
      );
      if (unproven) return `${event.tasks} lands, though \`${unproven}\` has not passed on the merged files`;

      return anyOf(merged, ([task, commit]) => {
        const row = world.tree.row(task);
        const own = linesOf(row.spec.checks)
          .map(unsealed)
          .find((line) => !ranOn(world, line, commit, true));
        if (own) return `${task} lands, though its own \`${own}\` has not passed on its files`;
        if (world.tree.lineage(row).some(({ spec }) => spec.readonly)) return `${task} is read-only, and lands`;
        const last = world.run.turnsOf(task).at(-1);
        if (!/## Status\nsuccess/.test(last.ending?.message)) return `${task} lands without having claimed success`;
        return (
          !row.scope &&
          !same(git.files(last.commit), git.files(commit)) &&
          `${task} lands other files than it handed in`
        );
      });
    }),
  },

  "no test is lost in silence": {
    event: when("result_moved", (world, event) => {
      const { run, tree } = world;
      if (!checksOf(world, event.task).includes("suite")) return false;
      const [before, after] = [landingIn(world, event).before, event.commit].map((one) => testsIn(run.git.files(one)));
      const passing = (tests) => Object.values(tests).filter((outcome) => outcome === "passed").length;
      // One may move to another file, if its old form still passes.
      const lost = Object.keys(before).find(
        (id) =>
          before[id] === "passed" && (after[id] === "skipped" || (!after[id] && passing(after) < passing(before))),
      );
      const isNamed = tree.rows.some(({ observations = [] }) =>
        observations.some(({ kind }) => kind.startsWith("test-")),
      );
      return lost && ranOn(world, "suite", landingIn(world, event).before, true) && !isNamed && `${lost} is lost`;
    }),
  },

  "checks keep to their slots, and each run has a reason": {
    event: when("step_started", ({ run: { settings }, tree }) => {
      const { steps } = tree.state;
      if (steps.length > settings.limits.maxChecks) return `${steps.length} checks run at once`;
      const isExclusive = ({ run: line }) => settings.checks.some((check) => check.exclusive && check.run === line);
      return steps.length > 1 && steps.some(isExclusive) && "a check runs beside one that is exclusive";
    }),
    end({ run: { ran, git, settings }, history, counts }) {
      // Otherwise a check may run again for what it builds, or because its stored result was lost.
      const hasOthers =
        settings.requiredChecks.length > 0 || history.some(({ plan }) => JSON.stringify(plan)?.includes('"checks"'));
      if (hasOthers || counts.has("power cuts") || settings.checks.includes("flaky")) return false;
      const last = linesOf(settings.checks).at(-1);
      // A crash may also come between a check's end and the storing of its result.
      const ended = new Set(history.flatMap(({ type, id }) => (type === "step_ended" ? id : [])));
      if (history.some(({ step }) => step && step.run === last && !ended.has(step.id))) return false;
      const passes = ran.filter(
        ({ line, passed, purpose, variant }) =>
          passed && !variant && line === last && last !== "flaky" && purpose !== "final",
      );
      const again = passes.find((one, at) =>
        passes
          .slice(0, at)
          .some((other) => other.setup === one.setup && same(git.files(other.commit), git.files(one.commit))),
      );
      return again && `\`${last}\` passed on ${again.commit}, whose files it had passed before`;
    },
  },

  "success is true": {
    event: when("run_stopping", (world, { stop }) => {
      if (stop.reason !== "succeeded") return false;
      const { run, tree } = world;
      const { tasks, checks = [] } = tree.scope(ROOT).plan;
      const open = tasks.find(({ name }) => eventsOf(world, "task_accepted", name).length === 0);
      if (open) return `${open.name} was never accepted`;
      const required = linesOf([...run.settings.requiredChecks, ...checks]).map(unsealed);
      const isExcused = (line) =>
        !required.includes(line) && run.ran.some((one) => !one.passed && one.commit === tree.state.base.commit);
      const red = checksOf(world, ROOT).find((line) => !ranOn(world, line, tree.root.commit, true) && !isExcused(line));
      return red && `\`${red}\` has not passed on the result`;
    }),
  },
};
