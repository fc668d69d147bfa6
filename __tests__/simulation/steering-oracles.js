// What must hold when a person or a planner changes their mind. See oracles.js for the moments.
import { AUDIT, ROOT } from "../../scripts/model/names.ts";
import { anyOf, eventsOf, hasEdit, restarts, unsealed, when } from "./facts.js";

const steersIn = (world) => eventsOf(world, "news_added").filter(({ news }) => news.kind === "steer");

/** The event of a steer or an edit that this planner has been given, and that no turn begun since has answered. */
export function unansweredBy({ history, tree }, planner, before = Infinity) {
  if (!tree.row(planner).scope) return undefined;
  const past = history.filter(({ seq }) => seq < before);
  const isOwn = (type) => (one) => one.type === type && one.task === planner;
  const handoff = past.findLast((one, at) => isOwn("planner_answered")(one) && past[at - 1].more && isAnswer(past, at));
  const heardAt = past.findLast((one) => isOwn("turn_started")(one) && one.seq < handoff?.seq)?.seq ?? 0;
  const isNews = (one) =>
    (isOwn("news_added")(one) && one.news.kind === "steer") || hasEdit(one, planner, ["redirect"]);
  return past.find((one) => one.seq > heardAt && isNews(one));
}

/** The engine also writes `planner_answered` by itself. An agent's comes in one decision with its handoff. */
function isAnswer(history, at) {
  for (let before = at - 1; history[before]?.more; before--) if (history[before].type === "handed_off") return true;
  return false;
}

const heldAt = (world, planner, { type, seq }) =>
  anyOf(world.tree.lineage(world.tree.row(planner)), ({ name }) => {
    const news = unansweredBy(world, name, seq);
    const hasEnded = news && eventsOf(world, "task_ended", name).some((one) => one.seq > news.seq);
    return news && !hasEnded && `${type} below ${name}, which has not answered event ${news.seq}`;
  });

export const STEERING_ORACLES = {
  "nothing starts or lands below a planner that owes an answer": {
    event(world, event) {
      const { type, task, seq } = event;
      if (type === "result_moved") return heldAt(world, task, event);
      const isExempt = type !== "turn_started" || task === ROOT || unansweredBy(world, task, seq);
      return !isExempt && heldAt(world, world.tree.row(task).parent, event);
    },
  },

  "each steer reaches every later turn": {
    turn(world, turn) {
      const { seq } = eventsOf(world, "turn_started", turn.task)[turn.number - 1];
      const remembered = world.run.turns.filter(({ agentId }) => agentId === turn.agentId);
      const told = [...remembered, turn].map(({ prompt, followUp }) => followUp ?? prompt).join("\n");
      return anyOf(steersIn(world), ({ news, seq: said }) => {
        const text = unsealed(news.text);
        const isTold = turn.prompt.includes(text) && (turn.task === AUDIT || told.includes(text));
        return said < seq && !isTold && `turn ${turn.number} of ${turn.task} is not told "${text}"`;
      });
    },
  },

  "redirected work is accepted only after a turn that heard why": {
    event: when("task_accepted", (world, { task }) => {
      const { history } = world;
      const since = history.slice(history.findLastIndex((one) => restarts(one, task)) + 1);
      const news = since.findLast(
        (one) => (one.type === "task_redirected" && one.task === task) || hasEdit(one, task, ["redirect"]),
      );
      const isHeard = since.some(
        ({ type, task: who, seq }) => type === "turn_started" && who === task && seq > news?.seq,
      );
      return news && !isHeard && `${task} had no turn after event ${news.seq}`;
    }),
  },
};
