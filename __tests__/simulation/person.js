// The user, who meddles at any moment, and does what a paused run asks for.
import { depthOf, ROOT } from "../../scripts/model/names.ts";
import { isAndonRaised, isRestartable } from "../../scripts/model/tree.ts";
import { drawEdit, drawTask } from "./scenario.js";

export class Person {
  /** By id: `{ request, reply }`, with the first reply that it got. */
  requests = new Map();
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** A request or an edit of a plan file, whether or not it makes sense now. */
  meddle() {
    const { dice, tree } = this.#world;
    const by = dice.name("person");
    const some = (fits) =>
      dice.pick(dice.chance(0.85) && tree.rows.some(fits) ? tree.rows.filter(fits) : tree.rows).name;
    const isOpen = ({ phase, parent }) => parent !== null && phase !== "ended";
    const isPlanner = ({ scope, phase }) => scope && phase !== "ended";
    const cascade = dice.chance(0.5);
    dice.pick([
      () => this.#ask({ type: "spawn", task: drawTask(dice, tree.scope(ROOT).plan.tasks, true)[0], by }),
      () => this.#ask({ type: "respawn", task: some(isRestartable), cascade, by }),
      () => this.#ask({ type: "respawn", task: some(isRestartable), cascade, by }),
      () => this.#ask({ type: "cancel", task: some(isOpen), by }),
      () => this.#ask({ type: "cancel", task: some(({ phase }) => phase === "landing" || phase === "gates"), by }),
      () => this.#ask({ type: "kill", task: some(isOpen), cascade, by }),
      () => this.#steer(some(isPlanner)),
      () => this.#steer(some(isOpen)),
      () => this.#ask({ type: "approve", by }),
      () => this.#ask({ type: "stop_waiting" }),
      () => this.#ask({ type: "andon_raise", cord: by, by, reason: dice.text("Wait") }),
      () => this.#editPlan(some(isPlanner)),
      () => this.#editPlan(some(isPlanner)),
      () => this.#interrupt(),
    ])();
  }

  /** Answers an engine that stays up for it. */
  look() {
    const { state } = this.#world.tree;
    if (isAndonRaised(state)) this.#ask({ type: "andon_clear", by: "person", note: this.#world.dice.text("Go on") });
    if (state.stop?.reason === "question") this.#steer(ROOT);
    if (state.stop?.reason === "review") this.#ask({ type: "approve", by: "person" });
    if (state.stop?.reason === "review") this.#mendPlan();
  }

  /** Does what a run that stopped for `reason` needs before `resume`. */
  cure(reason) {
    const { settings } = this.#world.run;
    if (reason === "limit") {
      // Exactly what the pause says, so that advice which pauses again keeps the run from ending.
      const [flag, value] = this.#world.tree.state.stop.flags.split(" ");
      const key = flag.slice(2).replace(/-(.)/g, (_, letter) => letter.toUpperCase());
      settings.limits[key] = value === "none" ? value : Number(value);
    }
    if (reason === "setup") settings.setup = settings.setup === "install" ? "" : "install";
    if (reason === "andon" || this.#world.dice.chance(0.7)) this.look();
  }

  #ask(request) {
    this.requests.set(this.#world.run.post(request), { request, reply: null });
  }

  #steer(task) {
    const { dice } = this.#world;
    this.#ask({ type: "steer", task, text: dice.text(`${dice.name("Steer ")}.`), by: "person" });
  }

  #interrupt() {
    const engine = this.#world.run.owner?.engine;
    if (!engine) return;
    this.#world.saw("Ctrl-C");
    engine.halt({ reason: "interrupted", message: "Interrupted." }, "detach");
  }

  #editPlan(scope) {
    const { dice, run } = this.#world;
    const file = run.workspace.planFile(scope);
    const text = run.workspace.fs.readText(file);
    if (text === null) return;
    const { mistake: _mended, ...plan } = JSON.parse(text);
    const edited = drawEdit(dice, plan, depthOf(scope) < run.settings.limits.maxDepth);
    run.workspace.fs.write(file, JSON.stringify({ ...edited, mistake: dice.chance(0.1) || undefined }), {
      flush: true,
    });
    this.#world.saw("a person edits a plan file");
  }

  #mendPlan() {
    const { workspace } = this.#world.run;
    const { mistake, ...plan } = JSON.parse(workspace.fs.readText(workspace.planFile(ROOT)));
    if (mistake) workspace.fs.write(workspace.planFile(ROOT), JSON.stringify(plan), { flush: true });
  }
}
