// Tells the thread who did what, and what was answered. It reads the run's events, so an act from a terminal is told
// like one from Slack, and one that was made while no engine ran is told later.
import type { Recorded } from "../model/events.ts";
import { TOLD_KINDS } from "../model/follow.ts";
import { outageOf } from "../model/line-up.ts";
import { ROOT } from "../model/names.ts";
import type { Reaction } from "../model/schemas/follow.ts";
import type { Cord } from "../model/schemas/state.ts";
import { readJournal } from "../store/journal.ts";
import { shortHash } from "../store/state-folder.ts";
import { keepStart } from "../util/text.ts";
import { clearAndonCommand } from "../views/next-step.ts";
import { isReaction, pullerOf } from "./cord.ts";
import type { Link } from "./link.ts";
import type { Words } from "./memos.ts";
import { nextStepIn, quotaLine, whatToDo } from "./messages.ts";
import { withoutIds } from "./text.ts";

/** The engine's notices are for `attention.log`, and a thread has room only for the first. */
const MAX_NOTICES = 20;

const agentOf = (task: string) => (task === ROOT ? "the planner" : task);

export class News {
  readonly #link: Link;
  #seq = Infinity;
  /** The events of the decision that is being read, so far. */
  #decision: Recorded[] = [];

  constructor(link: Link) {
    this.#link = link;
  }

  catchUp(): void {
    const link = this.#link;
    const { journal, andon } = link.tree.state;
    const { workspace } = link.options;
    const [told, last] = [link.recall("told"), journal.seq];
    this.#seq = told ?? last;
    if (told !== undefined) {
      for (const event of readJournal(workspace.file("events.jsonl"), 0, workspace.fs).events) this.hear(event);
      return;
    }
    // A thread that is new to the run needs only the cords that are up.
    const untold = andon?.cords.filter(({ id }) => !link.recall("cords")?.some((cord) => cord.id === id)) ?? [];
    for (const [index, cord] of untold.entries()) this.#tell(`cord.${index}`, this.#raised(cord));
    link.save("told", last);
  }

  hear(event: Recorded): void {
    // The last event that was told may stand in the middle of its decision.
    const before = this.#decision;
    this.#decision = event.more ? [...before, event] : [];
    if (event.seq <= this.#seq) return;
    this.#seq = event.seq;
    const words = this.#wordsFor(event, before);
    this.#tell(`event.${event.seq}`, words);
    if (words) this.#link.save("told", event.seq);
  }

  #tell(id: string, words: Words | null): void {
    if (words) this.#link.tell(id, words);
  }

  #wordsFor(event: Recorded, before: Recorded[]): Words | null {
    const follows = (...types: Recorded["type"][]) => before.some(({ type }) => types.includes(type));
    if (event.type === "andon_raised") return this.#raised(event.cord);
    if (event.type === "andon_lifted") return this.#lifted(event);
    if (event.type === "attention") {
      const isStuck = event.about?.kind === "stuck";
      // Any other that comes with more events repeats what they say.
      return isStuck || (!event.more && before.length === 0) ? this.#notice(event.message, isStuck) : null;
    }
    if (event.type === "quota_awaited") {
      const outage = outageOf(this.#link.tree.state, event.program);
      if (!outage?.resetsAt) return null;
      this.#link.save("awaited", event.program);
      return { text: "", hint: quotaLine(this.#link.write.line(event.program), outage.resetsAt) };
    }
    if (event.type === "agent_back" && this.#link.recall("awaited") === event.program) {
      this.#link.save("awaited", null);
      return { text: `▶︎ The wait for ${event.program}'s quota is over, and the run goes on.` };
    }
    if (event.type === "news_added" && event.news.kind === "steer") {
      const { subject, text } = event.news;
      // A member's own words are just above.
      if (withoutIds(subject) !== subject) return { text: `Passed on to ${agentOf(event.task)}, from ${subject}.` };
      return { text: `${subject} told ${agentOf(event.task)}:`, quote: keepStart(text, 600) };
    }
    if (event.type === "steers_answered" && event.answer) {
      const askers = this.#link.tree.state.steers?.filter(({ id }) => event.ids.includes(id)).map(({ by }) => by);
      const [who, whom] = [event.task === ROOT ? "The planner" : event.task, [...new Set(askers)].join(" and ")];
      return { text: `💬 ${who} answers ${whom}:`, quote: event.answer };
    }
    if (event.type === "backend_waiting" && event.why) {
      // The number of turns that wait keeps changing, and the kickoff message has that.
      const key = `heard.waiting.${shortHash(event.why.replace(/\d+ \w+/g, ""))}` as const;
      if (this.#link.recall(key)) return null;
      this.#link.save(key, true);
      return { text: `⏳ The run is waiting: ${event.why}`, mentionsDispatcher: true };
    }
    if (event.type === "followed" && event.note && TOLD_KINDS.includes(event.note.kind))
      return this.#followed(event.note);
    if (event.type === "plan_approved") return { text: `${event.by} approved the plan.` };
    if (event.type === "run_resumed" && event.by && !follows("plan_approved", "news_added")) {
      const { by, takenFrom } = event;
      // A repair of the pull request has been told as that.
      if (!takenFrom && this.#link.tree.state.follow?.round) return null;
      return { text: takenFrom ? `${by} took the run over from ${takenFrom}. It goes on.` : `${by} resumed the run.` };
    }
    if (event.type === "task_respawned" && event.by && !follows("task_respawned"))
      return { text: `${event.by} sent ${event.task} to run again.` };
    if (event.type === "plan_changed" && event.spawnedBy) {
      const added = event.edits.filter(({ effect }) => effect === "add").map(({ name }) => name);
      return { text: `${event.spawnedBy} added the task ${added.join(", ")}.` };
    }
    return null;
  }

  #followed({ kind, text }: { kind: Reaction["kind"]; text: string }): Words {
    const { follow, proof } = this.#link.tree.state;
    const mark = { ready: "✅ ", merged: "🎉 ", capped: "👉 ", stuck: "👉 " }[kind as string] ?? "";
    const needsPerson = kind === "ready" || kind === "capped" || kind === "stuck";
    return {
      text: mark + text.replace(`: ${follow?.url}`, "."),
      ...((needsPerson || kind === "started") && follow && { url: follow.url }),
      // Repairs may have changed it since the closing message.
      ...(kind === "ready" && proof && { hint: `*Grade: ${proof.grade}.*` }),
      ...((kind === "capped" || kind === "stuck") && { hint: whatToDo(this.#link, nextStepIn(this.#link)) }),
      mentionsDispatcher: needsPerson,
    };
  }

  #notice(message: string, mentionsDispatcher: boolean): Words | null {
    const link = this.#link;
    const count = link.recall("notices") ?? 0;
    if (message.startsWith("Slack: ") || count >= MAX_NOTICES) return null;
    link.save("notices", count + 1);
    // What follows the first line is a program's output.
    const text = `⚠ ${message.split("\n", 1)[0]}`;
    const hint = count + 1 === MAX_NOTICES ? "Later notices are only in the run's `attention.log`." : "";
    return { text, ...(hint && { hint }), mentionsDispatcher };
  }

  #raised({ id, by, reason, isStranger }: Omit<Cord, "at">): Words | null {
    const link = this.#link;
    const cords = link.recall("cords") ?? [];
    const puller = pullerOf(id);
    const passedOn = isStranger
      ? "The agents are not told this reason, but only what an operator writes."
      : "The agents are told the reason when the run goes on.";
    // Not as Markdown, which can hide words from the operator that agents would read.
    if (cords.some((cord) => cord.id === id))
      return reason ? { text: `🚨 ${by} pulled the cord because: ${reason}`, hint: passedOn } : null;

    link.save("cords", [...cords, { id, by }]);
    const ways = [
      link.operators.length > 0 && "{operators} can reply “{bot} resume”, or “{bot} resume: what was done”",
      isReaction(id) && "Whoever pulled the cord can also take the :rotating_light: back",
    ].filter(Boolean);
    const clear = `run \`${clearAndonCommand(link.tree.state.rootSlug)}\``;
    const hint = [
      "The run is paused: agents finish the turn that they are in, and start no other.",
      puller && (reason ? passedOn : "*Why?* Reply here with the reason."),
      `*To go on:* ${ways.length > 0 ? ways.join(". ") : clear}.`,
    ];
    return {
      text: `🚨 ANDON RAISED by ${by}${reason ? `: ${reason}` : "."}`,
      hint: hint.filter(Boolean).join("\n"),
      mentionsDispatcher: cords.length === 0 && puller !== link.recall("dispatcher")?.id,
    };
  }

  #lifted({ cords, by, note }: { cords: string[]; by: string; note: string }): Words {
    const left = (this.#link.recall("cords") ?? []).filter(({ id }) => !cords.includes(id));
    this.#link.save("cords", left);
    const [what, rest] = left[0]
      ? ["A cord was lifted", ` Andon stays raised by ${left[0].by}.`]
      : ["✅ ANDON CLEARED", ""];
    return { text: `${what} by ${by}${note ? `: ${note}` : "."}${rest}` };
  }
}
