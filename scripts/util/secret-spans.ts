// Finds where secrets stand in a text: by value or by shape, and however a program has spelled them.
// Each search makes one pass, so the time is linear in the length of the text.

export type Span = [start: number, end: number];

// Shorter values are too often plain words, and masking those would ruin the text.
const MIN_SECRET_CHARS = 8;
/** Masking such a value would hide nothing, and would garble every sentence that uses the word. */
export const isPlainWord = (text: string): boolean => /^\p{L}\p{Ll}{0,13}$/u.test(text);
/** A shell puts the secret in its place. */
const REFERENCE = /^\$([{(]|[A-Z_][A-Z\d_]*$)/;

export const isWorthMasking = (value: string): boolean =>
  value.length >= MIN_SECRET_CHARS && !isPlainWord(value) && !REFERENCE.test(value);

const KEY_EDGE = "[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----";
const KEY_BODY = String.raw`(?:[\s\\n]{1,8}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,200}){0,4}[A-Za-z0-9+/=\s\\]*`;

/** The secret is the group, or else the whole match. */
const SHAPES = [
  /\b(?:xox[abeprs]|xapp)-[\w-]{10,}/,
  /\b(?:gh[opsur]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|npm_[A-Za-z0-9]{30,})/,
  /(?<![\w-])sk-(?:ant-[\w-]{10,}|proj-[\w-]{20,}|[A-Za-z0-9]{20,})/,
  /\b(?:[sr]k_live_\w{16,}|(?:key|crsr)_[a-f0-9]{40,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35})/,
  /(?<![\w-])eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}/,
  new RegExp(`-----BEGIN ${KEY_EDGE}${KEY_BODY}(?:-----END ${KEY_EDGE})?`),
  // The end of a key, as `tail` prints it.
  new RegExp(
    String.raw`-----END (?<=((?:[A-Za-z0-9+/]{40,80}\n){1,200}(?:[A-Za-z0-9+/=]{1,80}\n)?)-----END )${KEY_EDGE}`,
  ),
  /:\/\/[^\s/:@"]{0,200}:([^\s/@"]{1,500})@/,
  /(?:hooks\.slack\.com\/[a-z]{1,20}|discord(?:app)?\.com\/api\/webhooks|webhook\.office\.com\/webhookb2)\/([\w/@-]{16,})/,
].map((shape) => new RegExp(shape, "dg"));

const ASSIGNED = String.raw`=(?:\\?"([^"\\\n$,\]}][^"\\\n]{5,})\\?"|'([^'\n]{6,})'|([^\s"'\x60\\;&|<>()$][^\s"'\x60\\;&|<>()]{5,}))`;

/** What stands before these says that they are secret, unless they are plain words or calls. */
const LABELLED = [
  new RegExp(`(?:PASSWORD|PASSWD|_PWD|_PASS|SECRET|TOKEN|API_?KEY|(?:SECRET|ACCESS|PRIVATE)_KEY)${ASSIGNED}`, "dg"),
  new RegExp(`(?:--|[;?&])(?:password|pwd|(?:access_)?token|api[-_]?key|accountkey|sharedaccesskey)${ASSIGNED}`, "dgi"),
  /authorization: ?(?:basic|bearer|token) ([\w.~+/=-]{12,})/dgi,
];

/** A key that has begun, or lines of base64, at the very end of a text. */
const GOES_ON = new RegExp(String.raw`-----BEGIN ${KEY_EDGE}${KEY_BODY}$|(?:^|\n)[A-Za-z0-9+/]{60,80}\r?\n$`);

/** Whether the next line may be part of a secret that begins in `lines`. */
export const mayGoOn = (lines: string): boolean => GOES_ON.test(lines);

export function shapesIn(text: string): Span[] {
  const spansOf = (shapes: RegExp[]) =>
    shapes.flatMap((shape) =>
      text.search(shape) === -1
        ? []
        : Array.from(text.matchAll(shape), ({ indices }) => indices?.findLast(Boolean) as Span),
    );
  const labelled = spansOf(LABELLED).filter(
    ([start, end]) => text[end] !== "(" && !isPlainWord(text.slice(start, end)),
  );
  return [...spansOf(SHAPES), ...labelled].filter((span) => !REFERENCE.test(text.slice(...span)));
}

/** For each place in a group of three bytes, the characters of base64 that depend on `value` alone. */
function inBase64(value: string): string[] {
  const bytes = Buffer.from(value);
  return [0, 1, 2].flatMap((before) => {
    const padded = Buffer.concat([Buffer.alloc(before), bytes]);
    const own: Span = [Math.ceil((before * 4) / 3), Math.floor((padded.length * 4) / 3)];
    return [padded.toString("base64").slice(...own), padded.toString("base64url").slice(...own)];
  });
}

const spellingsOf = (value: string): string[] => [
  value,
  JSON.stringify(value).slice(1, -1),
  value.replaceAll(" ", "+"),
  ...inBase64(value),
];

/** What may disguise a secret, and what to read in its place. Each is undone in what the one before has left. */
const DISGUISES: [pattern: RegExp, read: (found: string) => string][] = [
  // All that a terminal does not show, also as JSON spells it.
  [
    // oxlint-disable-next-line no-control-regex
    /(?:\x1b|\\u001b)(?:\[[0-?]{0,64}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([0-B])|[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+/g,
    () => "",
  ],
  [
    /%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}|%f[0-4](?:%[89ab][\da-f]){3}/gi,
    (codes) => Buffer.from(codes.replaceAll("%", ""), "hex").toString(),
  ],
  // `base64` wraps its lines.
  [/\n(?<=[A-Za-z0-9+/_-]{60}\n)/g, () => ""],
];

/** Finds spans in `text` with the disguises from `depth` on undone, and gives their places in `text` itself. */
function throughDisguises(text: string, find: (text: string) => Span[], depth = 0): Span[] {
  const disguise = DISGUISES[depth];
  if (!disguise) return [];
  const [pattern, read] = disguise;
  const plain = text.replace(pattern, read);
  const isSame = plain.length === text.length;
  const spans = merged([...(isSame ? [] : find(plain)), ...throughDisguises(plain, find, depth + 1)]);
  if (isSame) return spans;

  const changes = text.matchAll(pattern);
  let [change, shift] = [changes.next().value, 0];
  const placeOf = (index: number, isEnd: boolean): number => {
    for (; change; change = changes.next().value) {
      const [start, { length }] = [change.index - shift, read(change[0])];
      // What was dropped at the edge of a span is no part of it.
      if (start + length > index || (isEnd && start === index)) break;
      shift += change[0].length - length;
    }
    return index + shift;
  };
  return spans.map(([start, end]) => [placeOf(start, false), placeOf(end, true)]);
}

/** In order, with those that overlap made one. */
function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    const last = result.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}

/** Returns the search for `values`, and for whatever has the shape of a secret. */
export function secretFinder(values: readonly string[]): (text: string) => Span[] {
  const spellings = [...new Set([...new Set(values)].filter(isWorthMasking).flatMap(spellingsOf))];
  function find(text: string): Span[] {
    const spans = shapesIn(text);
    for (const one of spellings) {
      for (let at = text.indexOf(one); at !== -1; at = text.indexOf(one, at + one.length))
        spans.push([at, at + one.length]);
    }
    return spans;
  }
  return (text) => merged([...find(text), ...throughDisguises(text, find)]);
}
