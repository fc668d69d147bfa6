// What a run remembers of following its pull request.
import Type, { type Static } from "typebox";
import { closed, nullable } from "./parts.ts";

const { Array: List, Enum, Integer } = Type;
const Text = Type.String();
const about = (description: string) => ({ description });

const Asked = closed(
  {
    number: Integer(about("By which agents name it; no two of a run have the same")),
    by: Text,
    url: Text,
    thread: nullable(Integer(about("The first comment of its thread, if it is on a line of code"))),
  },
  about("A review or comment that is owed an answer"),
);

const Round = closed({
  pushed: Type.String(about("What the run had last pushed when the round began")),
  about: Text,
  since: Integer(about("The number of the last event before it")),
  asked: List(Asked),
});

const Answer = closed({ number: Integer(), text: Text });

const Reaction = closed({
  at: Text,
  kind: Enum([
    "started",
    "passed-over",
    "their-push",
    "rerun",
    "round",
    "pushed",
    "answered",
    "ready",
    "capped",
    "stuck",
    "stopped",
    "merged",
    "closed",
  ]),
  text: Text,
  keys: List(Text, about("What it deals with, so that nothing is dealt with twice")),
});

export const Follow = closed({
  number: Integer(),
  url: Text,
  branch: Text,
  head: Type.String(about("The last head that was seen or pushed")),
  status: Enum(["watching", "repairing", "ready", "capped", "stuck", "stopped", "merged", "closed"]),
  waitsFor: Type.String(about("While it is watching: why the pull request is not ready")),
  rounds: Integer(),
  maxRounds: Integer(),
  round: nullable(Round),
  answers: Type.Optional(List(Answer, about("To the last round that had comments, as audited and posted"))),
  notes: List(Reaction),
});

export type Answer = Static<typeof Answer>;
export type Asked = Static<typeof Asked>;
export type Follow = Static<typeof Follow>;
export type Reaction = Static<typeof Reaction>;
export type Round = Static<typeof Round>;
