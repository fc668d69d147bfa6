// Turns pieces into the commits that people will read, as the user's own `git commit` would make them. Signing needs
// their key, so it happens here, outside the sandbox, and runs no program of the repository's.
import { GitStopped } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import { RUN_TRAILER, withoutClaims } from "../../model/commit-message.ts";
import type { Shipped } from "../../model/schemas/shipping.ts";
import type { Workspace } from "../../store/workspace.ts";
import { errorMessage, GitError, must, UserError } from "../../util/errors.ts";
import type { Mask } from "../../util/secrets.ts";
import { oneLine, printable, startOf } from "../../util/text.ts";
import type { Hook } from "./commit-hook.ts";
import type { Piece } from "./pieces.ts";

export interface Committer {
  repository: Repository;
  workspace: Workspace;
  mask: Mask;
  slug: string;
  signal: AbortSignal;
}

const MAX_OWN_SUBJECTS = 5;
const MAX_SUBJECT_CHARS = 72;
/** Time enough to touch a key, or to answer a dialogue on the desktop. */
const SIGNING_MS = 60_000;

/** The engine's own commits, and those that are meant to vanish into another. */
const NO_SUBJECT =
  /^(\S+: work of turn \d+$|Land \S+$|Apply the pre-commit hook's|(fixup|squash|amend)! |Revert "|wip\b)|\[skip ci\]$/i;

const isOn = ({ config }: Repository, key: string) => /^(true|yes|on|1)$/i.test(new Map(config).get(key) ?? "");

export const signs = (repository: Repository): boolean => isOn(repository, "commit.gpgsign");

/** The settings that decide how a commit is made. */
export const mannerOf = ({ config }: Repository) =>
  config.filter(([key]) => /^(user\.|gpg\.|commit\.gpgsign$|format\.signoff$)/.test(key));

const messageFile = ({ workspace }: Committer, { name }: Piece) => workspace.file("logs", "messages", `${name}.txt`);

/** What to try as a piece's message, best first. */
export async function messagesFor(committer: Committer, piece: Piece): Promise<string[]> {
  const { repository, workspace, mask } = committer;
  const { proposed, history, goal } = piece;
  const range = history ? [history.to, `^${history.from}`, "--"] : null;
  const log = range ? await repository.git.list(["log", "-z", "--no-merges", "--format=%s", "-50", ...range]) : [];
  const own = log.filter((subject) => !NO_SUBJECT.test(subject)).slice(0, MAX_OWN_SUBJECTS);
  const ofAgents = [...proposed, ...own, subjectOf(mask(goal))].map((message) => withoutClaims(printable(message)));
  const written = workspace.fs.readText(messageFile(committer, piece))?.replaceAll("\r\n", "\n").trim() ?? "";
  return [...new Set([written, ...ofAgents].filter(Boolean).map(mask))];
}

/** The goal's first sentence, cut at a word. */
function subjectOf(goal: string): string {
  const [sentence = ""] = goal.trim().split(/[.:]?\n|\.(?:\s|$)/);
  if (sentence.length <= MAX_SUBJECT_CHARS) return sentence;
  return startOf(sentence, MAX_SUBJECT_CHARS + 1).replace(/[\s,;:]+\S*$/, "");
}

/** The user's config says so, the repository has a certificate of origin, or nearly all of its latest commits are. */
async function signsOff(repository: Repository, base: string): Promise<boolean> {
  const { git } = repository;
  if (isOn(repository, "format.signoff")) return true;
  if (await git.text(["ls-tree", "--name-only", base, "--", "DCO", "DCO.md", "DCO.txt", ".github/dco.yml"]))
    return true;
  const format = "--format=%an %(trailers:key=Signed-off-by)";
  const latest = await git.list(["log", "-z", "-30", "--no-merges", format, base, "--"]);
  // Bots sign off whatever the project asks.
  const byPeople = latest.filter((entry) => !entry.includes("[bot]"));
  return byPeople.filter((entry) => /signed-off-by:/i.test(entry)).length > 0.7 * byPeople.length;
}

/** One commit for each piece, from `onto` on. No ref is moved. */
export async function commitPieces(
  committer: Committer,
  hook: Hook,
  onto: string,
  pieces: readonly (Piece & { messages: string[] })[],
): Promise<Shipped["commits"]> {
  const { repository, slug } = committer;
  const { git } = repository;
  const ofRun = `${RUN_TRAILER}: ${slug}`;
  const signOff = `Signed-off-by: ${(await git.text(["var", "GIT_COMMITTER_IDENT"])).replace(/>[^>]*$/, ">")}`;
  let isSignedOff = await signsOff(repository, onto);
  const ask = async (message: string, trailers: string[]) => {
    const flags = ["--no-divider", "--where=end", "--if-exists=addIfDifferent", "--if-missing=add"];
    const args = ["interpret-trailers", ...flags, ...trailers.map((trailer) => `--trailer=${trailer}`)];
    return hook((await git.run(args, { input: `${message}\n` })).stdout);
  };

  async function accepted(piece: (typeof pieces)[number]): Promise<string> {
    let refusal: string | undefined;
    for (const message of piece.messages) {
      let answer = await ask(message, isSignedOff ? [ofRun, signOff] : [ofRun]);
      // A hook is the repository's way to ask for one, too.
      if ("refusal" in answer && !isSignedOff && /sign(ed)?.?off|\bDCO\b/i.test(answer.refusal)) {
        answer = await ask(message, [ofRun, signOff]);
        isSignedOff = "message" in answer;
      }
      if ("message" in answer) return committer.mask(answer.message);
      refusal ??= answer.refusal;
    }
    const [file, first] = [messageFile(committer, piece), must(piece.messages[0], "message")];
    if (!committer.workspace.fs.exists(file)) committer.workspace.fs.write(file, `${first}\n`);
    throw new UserError(
      `The commit-msg hook refuses each message for ${piece.name}, such as "${oneLine(first.split("\n")[0] ?? "")}". ${refusal}`,
      `Write one that it accepts in ${file}, and ship again. If it cannot work in a clone, set "hooks": false and add --reload-config.`,
    );
  }

  // No key is asked for until the hook has accepted all.
  const messages: string[] = [];
  for (const piece of pieces) messages.push(await accepted(piece));
  const made: Shipped["commits"] = [];
  for (const [at, { to, merges, tasks }] of pieces.entries()) {
    const message = must(messages[at], "message");
    const parents = [made.at(-1)?.commit ?? onto, merges ?? []].flat();
    const commit = await commitAsUser(committer, to, parents, message);
    made.push({ commit, subject: message.split("\n")[0] ?? "", tasks });
  }
  return made;
}

async function commitAsUser({ repository, signal }: Committer, files: string, parents: string[], message: string) {
  const args = ["commit-tree", `${files}^{tree}`, ...parents.flatMap((parent) => ["-p", parent])];
  if (!signs(repository)) return repository.git.text(args, { input: message });
  const git = repository.git.with({ deadlineMs: SIGNING_MS, signal });
  // The terminal may show the run, or be gone, so nothing may ask for a passphrase there.
  return git.text([...args, "--gpg-sign"], { input: message, env: { GPG_TTY: undefined } }).catch((error: unknown) => {
    if (!(error instanceof GitError || error instanceof GitStopped)) throw error;
    const said = errorMessage(error).replace(/^git commit-tree failed in .*?: /, "");
    const how =
      error instanceof GitError ? `:\n${said.trim()}` : `, as the key gave no answer in ${SIGNING_MS / 1000} s.`;
    const isSsh = new Map(repository.config).get("gpg.format") === "ssh";
    throw new UserError(
      `Your git config asks for signed commits, and signing failed${how}`,
      `Nothing can ask for a passphrase here. Unlock the key with \`${isSsh ? "ssh-add" : "echo | gpg --clearsign"}\`, and ship again.`,
    );
  });
}
