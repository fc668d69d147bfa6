// What the state of a follow-up holds about the run before it.
import Type, { type Static } from "typebox";
import { closed } from "./parts.ts";

const { Array: List, Boolean: Flag, Optional } = Type;
const Text = Type.String();
const about = (description: string) => ({ description });

const Layer = closed(
  {
    run: Text,
    from: Text,
    to: Text,
    isUncommitted: Optional(Flag(about("It is the user's, from that run's kickoff"))),
  },
  about("The commits between which a run did its own work"),
);

export const Earlier = closed(
  {
    run: Text,
    start: Type.String(about("Where the result began: the base, with the earlier work if that merged cleanly")),
    context: Type.String(about("What the root planner, or the solo worker, is told of that run")),
    carried: List(Layer, about("The earlier work that the base lacked, oldest first")),
    changes: Optional(
      closed({ head: Text, commit: Text }, about("Uncommitted changes in that work, if they stand on this run's base")),
    ),
    conflicting: Optional(
      closed(
        { layers: List(Layer), tip: Text, base: Text },
        about("All the earlier work, if it was left to a merge task; should that fail, a follow-up tries again"),
      ),
    ),
  },
  about("The run that this one follows up"),
);

export type Earlier = Static<typeof Earlier>;
