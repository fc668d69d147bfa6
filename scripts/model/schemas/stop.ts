// Why a run has stopped, or is held up.
import Type from "typebox";
import { closed } from "./parts.ts";
import { FailureClass } from "./turn.ts";

const { Boolean: Flag, Enum, Optional } = Type;
const Text = Type.String();
const about = (description: string) => ({ description });

export const Stop = closed({
  reason: Enum([
    "succeeded",
    "failed",
    "cancelled",
    "planner",
    "setup",
    "fail-fast",
    "limit",
    "backend",
    "question",
    "review",
    "andon",
    "decision",
    "checkpoint",
    "interrupted",
  ]),
  message: Text,
  flags: Optional(Type.String(about("What `resume` needs to get past a limit"))),
  resetsAt: Optional(Type.String(about("When the spent quota renews"))),
});

export const Outage = closed(
  {
    program: Text,
    kind: FailureClass,
    message: Type.String(about("What it said, and the cure")),
    until: Type.String(about("When it is next given a turn")),
    resetsAt: Optional(Type.String(about("When its spent quota renews, if it said so"))),
    since: Optional(Type.String(about("When it first said so"))),
    isOnTrial: Optional(Flag(about("It gets turns before that time, and is back unless it refuses one by `until`"))),
    isAwaited: Optional(Flag(about("A turn is waiting for that"))),
  },
  about("An agent program that is out of quota, signed out or down"),
);
