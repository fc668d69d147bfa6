// One simulated run: engine after engine, through crashes and pauses, until the run has ended.
import { basename } from "node:path";
import { isFinished } from "../../scripts/model/tree.ts";
import { replayJournal } from "../../scripts/store/load.ts";
import { PLACEHOLDER } from "../../scripts/util/secrets.ts";
import { FakeRun } from "../rig/fakes/fake-run.js";
import { drawAgents } from "./agents.js";
import { ORACLES } from "./oracles.js";
import { Person } from "./person.js";
import { Dice, drawScenario } from "./scenario.js";
import { sightingsIn } from "./sightings.js";

const MINUTE = 60_000;

class World {
  /** The events that the journal holds. A crash may take the last ones away again. */
  history;
  /** How often each thing of sightings.js happened. */
  counts = new Map();
  #scenario;
  #left;
  #onTrace;
  #stepsTo = {};

  /** `onTrace` gets a line for each thing that happens. */
  constructor(seed, onTrace) {
    this.dice = new Dice(seed);
    this.#scenario = drawScenario(this.dice);
    this.#left = { ...this.#scenario };
    this.#onTrace = onTrace;
    this.run = new FakeRun({ ...this.#scenario.run, ...drawAgents(this), seed });
    this.person = new Person(this);
    this.history = this.run.events();
    this.#trace(() => JSON.stringify(this.#scenario));
    this.run.on("event", (event) => this.#onEvent(event));
    this.run.on("turn", (turn) => this.#consult("turn", turn));
    this.run.on("step", (step) => this.#onStep(step));
  }

  get tree() {
    return this.run.tree;
  }

  /** Rejects with the first thing that an oracle objects to, or that the engine throws. */
  async play() {
    const { run, dice, person } = this;
    const { isAttended, stopsForDecisions } = this.#scenario;
    this.#everyFewMinutes(() => {
      this.#consult("wait");
      if (run.owner) person.look();
    });
    for (;;) {
      const reason = await run.run({ isUnattended: !isAttended, staysForAnswers: () => isAttended, stopsForDecisions });
      this.#afterOwner(reason);
      const hasEnded = reason !== "crashed" && isFinished(this.tree.state);
      if (hasEnded && !(dice.chance(0.3) && this.#left.meddlings > 0)) break;
      if (reason !== "crashed") person.cure(reason);

      let isBack = false;
      run.clock.after(dice.chance(0.05) ? 60 * MINUTE : dice.duration(), () => (isBack = true));
      while (dice.chance(hasEnded ? 0.7 : 0.2) && this.#left.meddlings-- > 0) person.meddle();
      if (dice.chance(0.2) && this.#left.prunes-- > 0) this.#prune();
      await run.until(() => isBack);
      if (run.workspace.fs.list(run.workspace.file("inbox")).some((name) => name.endsWith(".request"))) {
        this.saw("a request waits with no engine alive");
        if (dice.chance(0.6)) this.#afterOwner((await run.answerRequests()) === "crashed" ? "crashed" : null);
      }
    }
    this.#consult("end");
    for (const what of sightingsIn(this)) this.saw(what);
  }

  saw(what) {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
    this.#trace(() => `-- ${what}`);
  }

  #afterOwner(reason) {
    if (reason !== "crashed") return this.#consult("stop", reason);
    this.run.tree = replayJournal(this.run.workspace);
  }

  #onEvent(event) {
    this.history.push(event);
    this.#trace(() => JSON.stringify({ ...event, at: undefined, more: undefined, hash: undefined }));
    this.#consult("event", event);
    // A landing's checks take many minutes and few steps, so chance alone would seldom meddle with one.
    if (event.type === "landing_queued" && this.dice.chance(0.25) && this.#left.meddlings-- > 0)
      this.run.clock.after(this.dice.duration(), () => this.person.meddle());
    // By the time of an audit, the scenario's meddlings are mostly spent.
    if (event.type === "audit_called" && this.dice.chance(0.2)) this.run.clock.after(1, () => this.person.meddle());
  }

  #onStep({ path, appended } = {}) {
    const { run, dice } = this;
    if (path?.endsWith(".reply")) {
      const asked = this.person.requests.get(basename(path, ".reply"));
      asked.reply ??= { ...JSON.parse(run.workspace.fs.readText(path)), id: basename(path, ".reply") };
      this.#trace(() => `-- ${JSON.stringify(asked)}`);
    }
    if (this.#isDue("meddlings", 120)) run.clock.after(dice.between(0, 50), () => this.person.meddle());
    if (this.#isDue("prunes", 80)) this.#prune();
    if (this.#isDue("crashes", 90)) this.#crash(appended);
  }

  /** True once in every `steps` steps or fewer, for as many times as the scenario allows. */
  #isDue(what, steps) {
    this.#stepsTo[what] ??= this.dice.between(1, steps);
    if (--this.#stepsTo[what] > 0) return false;
    this.#stepsTo[what] = undefined;
    return this.#left[what]-- > 0;
  }

  #prune() {
    if (this.run.git.prune() > 0) this.saw("git gc takes an object");
  }

  /** `appended` is the decision that has just been written, if that was the last step. */
  #crash(appended) {
    const { run, dice } = this;
    this.#consult("crash");
    const cutsPower = dice.chance(0.3);
    this.saw("crashes");
    if (cutsPower) this.saw("power cuts");
    if (appended && dice.chance(0.3)) {
      const { files } = run.workspace.fs;
      const journal = run.workspace.file("events.jsonl");
      files.set(journal, files.get(journal).slice(0, -dice.between(1, appended.length)));
      this.saw("a decision is torn");
    }
    run.crash({ cutsPower });
    const written = this.history.length;
    this.history = run.events();
    if (cutsPower && this.history.length < written) this.saw("a power cut takes events");
    this.#consult("recover");
  }

  #everyFewMinutes(act) {
    this.run.clock.after(5 * MINUTE, () => {
      this.#everyFewMinutes(act);
      act();
    });
  }

  #consult(moment, detail) {
    for (const [name, oracle] of Object.entries(ORACLES)) {
      const objection = oracle[moment]?.(this, detail);
      if (objection) throw new Error(`${name}: ${objection}`);
    }
  }

  /** A placeholder is random, and so is a digest of text that holds one. All else follows from the seed. */
  #trace(line) {
    const at = () => new Date(this.run.clock.now()).toISOString().slice(11, 23);
    this.#onTrace?.(
      `${at()} ${line()
        .replace(PLACEHOLDER, "[sealed]")
        .replace(/"digest":"\w+"/g, "")}`,
    );
  }
}

/** Plays one seed after another until `isEnough`. An error names its seed. */
export async function simulate({ firstSeed, isEnough, onTrace, onFailure }) {
  const counts = new Map();
  const add = (what, times) => counts.set(what, (counts.get(what) ?? 0) + times);
  for (let seed = firstSeed; !isEnough(counts); seed++) {
    const world = new World(seed, onTrace);
    await world.play().catch((cause) => {
      const error = new Error(`seed ${seed}: ${cause.message}\nRepeat it with: npm run simulate -- --seed ${seed}`, {
        cause,
      });
      if (!onFailure) throw error;
      onFailure(error);
    });
    add("runs", 1);
    for (const [what, times] of world.counts) add(what, times);
  }
  return counts;
}
