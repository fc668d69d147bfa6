// A Mermaid flowchart of who delegated to whom, and what depended on what.
import { oneLine, plural } from "../util/text.ts";
import { chooseTasks } from "./choose-tasks.ts";
import type { RunView, TaskView } from "./run-view.ts";

// Mermaid refuses to draw more than 500 edges, and far fewer can be read.
const MAX_NODES = 40;
const MAX_DEPENDENCIES = 120;

const STYLES = {
  good: "stroke:#2da44e",
  bad: "stroke:#e5534b",
  active: "stroke:#4184e4",
  waiting: "stroke:#8c959f",
  off: "stroke:#8c959f,stroke-dasharray:4",
};

/** All but letters and digits become entity codes, so that no text can end its label or start a directive. */
const encode = (text: string) =>
  text
    // Mermaid 11 finds formulas, line breaks and icons even among decoded entities, unless a zero-width space parts them.
    .replace(/\$(?=\$)|\\(?=n)|:(?=fa-)/g, "$&\u200B")
    .replace(/[^\p{L}\p{N} .,-]/gu, (sign) => `#${sign.codePointAt(0)};`);

const label = (...lines: string[]) => `"${lines.map(encode).join("<br>")}"`;

export function diagram(view: RunView, maxNodes = MAX_NODES): string {
  const shown = chooseTasks(view.tasks, Math.min(maxNodes, MAX_NODES));
  // Names would not do as ids: `end` is a keyword.
  const ids = new Map(shown.map(({ id }, index) => [id, `t${index}`]));
  const node = ({ id, name, type, state, tone }: TaskView) => {
    const text = label(type === "planner" ? oneLine(view.goal, 80) : name, `${type}, ${state}`);
    const shape = type === "worker" ? `[${text}]` : type === "verifier" ? `{{${text}}}` : `([${text}])`;
    return `${ids.get(id)}${shape}:::${tone}`;
  };
  const dependencies = shown.flatMap(({ id, dependsOn, verifies }) =>
    dependsOn
      .filter((other) => ids.has(other))
      .map((other) => `${ids.get(other)} -.->${other === verifies ? "|verified by|" : ""} ${ids.get(id)}`),
  );
  const leftOut = shown.flatMap(({ id }) => {
    const count = view.tasks.filter((task) => task.parent === id && !ids.has(task.id)).length;
    return count > 0 ? `${ids.get(id)} --> ${ids.get(id)}more[${label(plural(count, "more task"))}]:::off` : [];
  });
  return [
    "flowchart LR",
    ...shown.map(node),
    ...shown.flatMap(({ id, parent }) => (parent === null ? [] : `${ids.get(parent)} --> ${ids.get(id)}`)),
    ...dependencies.slice(0, MAX_DEPENDENCIES),
    ...leftOut,
    ...Object.entries(STYLES).map(([tone, style]) => `classDef ${tone} ${style},stroke-width:2px`),
  ].join("\n  ");
}
