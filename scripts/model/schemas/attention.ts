// An entry of the attention log. views/attention.ts says for how long each kind stays open.
import Type, { type Static } from "typebox";
import { closed } from "./parts.ts";

const { Enum, Optional } = Type;
const Text = Type.String();

export const Attention = closed({
  at: Text,
  message: Text,
  about: Optional(
    closed(
      {
        kind: Enum([
          "stop",
          "cord",
          "ending",
          "stuck",
          "verdict",
          "setup",
          "baseline",
          "branch",
          "quota",
          "plan-file",
          "pull-request",
          "memo",
        ]),
        id: Optional(Text),
      },
      { description: "The entry is open only while this lasts. The id says which cord, task, branch, file or memo" },
    ),
  ),
});

export type Attention = Static<typeof Attention>;
