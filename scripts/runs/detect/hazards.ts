// What a check must never do. A script is judged with all that it calls.
import type { Project } from "./project.ts";
import { commandsIn } from "./shell-words.ts";

/** Each is tried on one command, with a space at either end. */
const HAZARDS: Record<string, RegExp[]> = {
  "watches or serves": [
    / --(watch(All|-all)?|looponfail|continuous|ui)(=true)? (?!false)/,
    / (tsc|tsgo|mocha|ava|vitest|rollup|webpack|tsup|tsdown|babel) (.* )?-w /,
    / (nodemon|watchexec|chokidar|onchange|entr|ptw|pytest-watch|guard|cargo[ -]watch|webpack-dev-server) /,
    / (vitest|vite|next|nuxt|astro|webpack|cypress|artisan|tsx) (watch|dev|serve|open) /,
    / ng test (?!.*--(watch[= ]false|no-watch))/,
  ],
  "deploys or publishes": [
    / (npm|pnpm|yarn|bun|lerna|changeset|cargo|poetry|uv|flit|hatch|jsr|vsce|gradlew?) (-\S+ )*publish (?!.*--dry-run)/,
    / (semantic-release|release-it|gh-pages|goreleaser|codecov|coveralls|goveralls|chromatic|twine upload) /,
    / (git|docker|gem) push | (kubectl|terraform) apply | helm (install|upgrade) | aws s3 /,
    / (vercel|netlify|firebase|wrangler|serverless|sls|cdk|fly|flyctl|gcloud|mvnw?) (.* )?(deploy|--prod) /,
  ],
  "rewrites files": [
    / --(fix|fix-only|write|apply|apply-unsafe|autocorrect(-all)?|auto-correct|in-place|update-?[sS]napshots?|snapshot-update)(=true)? /,
    / (prettier|gofmt|gofumpt|goimports|shfmt) (.* )?-(l?w) | (jest|vitest) (.* )?(-u|--update) | rubocop (.* )?-[aA] /,
    / (black|isort|ruff format|cargo( \+\S+)? fmt|deno fmt|dprint fmt|mix format|oxfmt|pint|php-cs-fixer fix) (?!.*-(-check|-diff|-test|-dry-run|-list-different|c ))/,
    / remark (.* )?(--output|-[a-z]*o[a-z]*) | (phpcbf|lint-staged|pre-commit run|go fmt|spotless:?[aA]pply) /,
    / go mod tidy (?!-diff)/,
  ],
};

/** Such as "rewrites files", or null if the shell text does no harm. */
export function hazardIn(text: string): string | null {
  // A program counts by its name, wherever it lies.
  const named = (word: string) => word.replace(/^\S*bin\/|^\.\//, "");
  const commands = commandsIn(text)
    .filter(([program]) => program !== "echo" && program !== "printf")
    .map((words) => ` ${words.map(named).join(" ")} `);
  const [hazard] =
    Object.entries(HAZARDS).find(([, signs]) => commands.some((one) => signs.some((sign) => sign.test(one)))) ?? [];
  return hazard ?? null;
}

/** A package's script, a target of make, or a file of shell text. */
export interface Script {
  /** Unique in its repository. */
  id: string;
  text: string;
  /** What its own runner starts for it, such as a `pretest` or a prerequisite. */
  implied: Script[];
  /** The scripts that one of its commands names. */
  calledBy(words: string[]): Script[];
}

/** `script`, and all that it calls at any depth. */
export function reach(project: Project, script: Script, seen = new Map<string, Script>()): Script[] {
  if (!seen.has(script.id)) {
    seen.set(script.id, script);
    const commands = commandsIn(script.text);
    const files = commands
      .flatMap(([program = "", next = ""]) => (/^(ba|z)?sh$/.test(program) ? next : program).replace(/^\.\//, ""))
      .filter((path) => project.text(path))
      .map((path) => ({ ...script, id: `file ${path}`, text: project.text(path), implied: [] }));
    for (const one of [...script.implied, ...commands.flatMap((words) => script.calledBy(words)), ...files])
      reach(project, one, seen);
  }
  return [...seen.values()];
}

export const wholeText = (project: Project, script: Script): string =>
  reach(project, script)
    .map(({ text }) => text)
    .join("\n");
