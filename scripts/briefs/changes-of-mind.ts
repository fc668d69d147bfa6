// What a turn is told of steers, cords and a changed assignment.
import { ROOT } from "../model/names.ts";
import type { Steer, TaskState } from "../model/schemas/state.ts";
import { toldTo } from "../model/steering.ts";
import { fenced } from "../util/text.ts";
import type { Briefing } from "./parts.ts";
import { assignmentView } from "./task-brief.ts";
import { render } from "./template.ts";

type Said = Pick<Steer, "by" | "task" | "text"> & { question?: string | undefined };

export const steerView = ({ by, task, text, question }: Said) => ({
  by,
  task: task !== ROOT && task,
  text: fenced(text, "text"),
  question: !!question && fenced(question, "text"),
});

export function changesOfMind(
  briefing: Briefing,
  row: TaskState,
  { isPlanner, remembers }: { isPlanner: boolean; remembers: boolean },
): string {
  const { state } = briefing.tree;
  const unheard = new Set(toldTo(row, state.steers, remembers));
  const steers = toldTo(row, state.steers).flatMap((steer) => {
    const { task, answer, seq } = steer;
    const isDue = task === row.name && answer === null;
    const to = task === row.name ? "you" : task === ROOT ? "the root planner" : `the agent of \`${task}\``;
    // Whoever is to answer has asked the question, and remembers it or is shown its last message.
    const view = { ...steerView(steer), ...(isDue && { question: false }), to, isDue };
    return isDue || (unheard.has(steer) && seq > 0) ? view : [];
  });
  const quote = (text: string) => text && fenced(text, "text");
  const cords = toldTo(row, state.liftedCords, remembers)
    .filter(({ reason, note }) => reason || note)
    .map((cord) => ({ ...cord, reason: quote(cord.reason), note: quote(cord.note) }));
  const news = row.scope?.news.slice(0, row.turn ? row.scope.heard : undefined);
  const isEdited = row.next?.edited || (isPlanner && news?.some(({ kind }) => kind === "edit"));
  const said = {
    hasSteers: steers.length > 0,
    hasCords: cords.length > 0,
    owesReply: steers.some(({ isDue }) => isDue),
  };
  return [
    isEdited && render("edited", { ...assignmentView(briefing, row), isPlanner, remembers }),
    earlierSteers([...unheard].filter(({ seq }) => seq === 0)),
    (said.hasSteers || said.hasCords) && render("said", { ...said, steers, cords, isPlanner }),
  ]
    .filter(Boolean)
    .join("\n");
}

/** Those that a follow-up has inherited. Unlike its own, they yield to its goal. */
export const earlierSteers = (said: readonly Said[]): string =>
  said.length > 0 ? render("said-earlier", { steers: said.map(steerView) }) : "";
