// JUnit XML, in the dialects of Surefire, Gradle, pytest, jest, vitest, mocha, Node and others.
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { DAMAGED, fieldsOf, listOf, textOf, type Found, type FoundTest } from "./found.ts";

interface Element {
  tag: string;
  attributes: Record<string, string | undefined>;
  children: unknown;
}

const UNPARSED = /<!\[CDATA\[[^]*?(?:\]\]>|$)|<!--[^]*?(?:-->|$)/g;
const NAMED: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };

/** With `usesSuites: false`, the class alone places a test. */
export function parseJunit(xml: string, { usesSuites = true } = {}): Found {
  // No runner declares entities, and they can blow a small file up or name another.
  if (/<!(?:DOCTYPE|ENTITY)/i.test(xml.replace(UNPARSED, "")) || XMLValidator.validate(xml) !== true) return DAMAGED;
  const parser = new XMLParser({
    preserveOrder: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    parseTagValue: false,
    processEntities: false,
    cdataPropName: "#cdata",
  });
  const roots = elementsOf(parser.parse(xml)).filter(({ tag }) => tag === "testsuites" || tag === "testsuite");
  const tests: FoundTest[] = [];
  let isWhole = roots.length > 0;

  const visit = (element: Element, suites: string[], inFile: string | undefined): void => {
    const { name = "", classname, file = inFile, failures, errors } = element.attributes;
    const children = elementsOf(element.children);
    if (element.tag === "testcase") {
      const names = [...new Set([...suites, classname])].flatMap((part) => (part && part !== file ? [part] : []));
      tests.push({ file, names: [...names, name], ...resultOf(children) });
    } else if (element.tag === "testsuite" || element.tag === "testsuites") {
      const before = tests.length;
      const inner = usesSuites && element.tag === "testsuite" ? [...suites, name] : suites;
      for (const child of children) visit(child, inner, file);
      const claimsFailure = Number(failures) > 0 || Number(errors) > 0;
      if (claimsFailure && tests.slice(before).every(({ outcome }) => outcome === "passed")) isWhole = false;
    }
  };
  for (const root of roots) visit(root, [], undefined);
  return { tests, isWhole };
}

function resultOf(children: Element[]): Pick<FoundTest, "outcome" | "message"> {
  const failure = children.find(({ tag }) => tag === "failure" || tag === "error");
  const skip = children.find(({ tag }) => tag === "skipped");
  if (failure && skip?.attributes.type !== "todo")
    return { outcome: "failed", message: failure.attributes.message || contentOf(failure.children) };
  return { outcome: skip ? "skipped" : "passed" };
}

function elementsOf(nodes: unknown): Element[] {
  return listOf(nodes).map((node) => {
    const { ":@": given, ...rest } = fieldsOf(node);
    const [tag = "", children] = Object.entries(rest)[0] ?? [];
    const attributes = Object.entries(fieldsOf(given)).map(([key, value]) => [key, decode(textOf(value) ?? "")]);
    return { tag, attributes: Object.fromEntries(attributes), children };
  });
}

function contentOf(nodes: unknown): string {
  const parts = elementsOf(nodes).map(({ tag, children }) =>
    tag === "#cdata" ? textOf(fieldsOf(listOf(children)[0])["#text"]) : decode(textOf(children) ?? ""),
  );
  return parts.join("");
}

const decode = (text: string) =>
  text.replace(/&(?:(\w+)|#(\d{1,7}|x[\da-fA-F]{1,6}));/g, (whole, name?: string, number?: string) => {
    if (name) return Object.hasOwn(NAMED, name) ? (NAMED[name] ?? whole) : whole;
    const code = Number(`0${number}`);
    return code <= 0x10ffff ? String.fromCodePoint(code) : whole;
  });
