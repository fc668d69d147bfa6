// What the state holds about merging other commits into the result, and about shipping it.
import Type, { type Static } from "typebox";
import { closed, nullable } from "./parts.ts";
import { Proof } from "./proof.ts";

const { Array: List, Boolean: Flag, Optional } = Type;
const text = (description: string) => Type.String({ description });

export const Base = closed({
  ref: Type.String(),
  commit: text("Holds the user's uncommitted changes, if they were included"),
  head: text("The commit that ref named"),
});

export const Merge = closed(
  {
    commit: Type.String(),
    what: text('What that commit is, such as "the new commits of main"'),
    base: Optional(Base),
    head: Optional(text("The tip of the pushed ship branch, for which the commit stands")),
    without: Optional(List(Type.String(), { description: "The tasks whose work the commit takes out" })),
    isOptional: Optional(Flag({ description: "If it fails, the run goes on without it" })),
  },
  { description: "What one of the engine's own tasks merges into the result. Once it lands, `base` is the run's" },
);

export const ShipWish = closed(
  {
    squash: Flag(),
    without: List(Type.String()),
    pr: Flag(),
    mergeBase: Optional(Flag({ description: "Into a pushed branch; by default, only if the two conflict" })),
  },
  { description: "How the run is to be shipped, until that is done or has failed" },
);

export const Shipped = closed({
  branch: Type.String(),
  ref: text("The branch, unless that had to be left behind"),
  commit: Type.String(),
  result: text("The result from which it was made"),
  base: text("The latest commit of the base that it holds"),
  squash: Flag(),
  without: List(Type.String(), { description: "The tasks that it leaves out, with those that depend on them" }),
  commits: List(closed({ commit: Type.String(), subject: Type.String(), tasks: List(Type.String()) })),
  changes: Optional(text("Its commit of the changes that the user had not committed at kickoff")),
  digest: text("Stays the same while all that it was made of does"),
  isSigned: Flag(),
  isPushed: Flag(),
  proof: nullable(Proof),
});

export type Base = Static<typeof Base>;
export type Merge = Static<typeof Merge>;
export type ShipWish = Static<typeof ShipWish>;
export type Shipped = Static<typeof Shipped>;
