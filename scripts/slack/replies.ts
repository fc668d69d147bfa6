// What a reply in the thread means. People also talk to each other there, so one that does not mention the bot counts
// only where the bot has asked for it, or where it can mean nothing else.
import { fromSlack } from "./text.ts";

export interface Situation {
  botId: string;
  /** What the thread had been asked before the reply was written, if that is still open. */
  asked: "question" | "review" | null;
  /** The writer has pulled the cord, and not yet said why. */
  owesReason: boolean;
  isAndonRaised: boolean;
  isOperator: boolean;
}

export interface Meaning {
  /** `aside` is not for the bot, though its writer may think so. `none` is plainly for someone else. */
  kind: "status" | "help" | "approve" | "reason" | "pause" | "resume" | "answer" | "steer" | "aside" | "none";
  words: string;
}

const IT = "(it|this|that|things|we|you|the run)";
const STATUS = new RegExp(
  `^(${[
    "((what is|whats|any|current|the|a|an|give me|show me|show) )*(status|progress|update|updates|news|eta)( update| report)?( (of|on) the run)?",
    `(how is|how are|hows) ${IT}( going| doing| looking| coming along)?`,
    `(how far( along)?|where) (are|is) ${IT}( at)?`,
    `((are|is) ${IT} (done|finished|ready|stuck|still (running|going|working))|done yet|still (running|going|working))`,
    `(what is|whats) (happening|going on|left|running)|what are you (doing|working on)|how much longer`,
  ].join("|")})( (now|so far|yet))?$`,
);
const COURTESY = /\b(hi|hey|hello|please|pls|thanks|thank you|thx)\b/g;

const APPROVAL =
  /\b(approved?|lgtm|sgtm|(looks?|sounds?) (good|great|fine|right)|go ahead|go for it|ship it|good to go|thumbsup|white check mark)\b/g;
/** To a teammate these could mean anything. */
const ASSENT = /\b(yes|yep|yeah|ok|okay|sure|go|start|proceed|do it)\b/g;
const PADDING = /\b(i|it|this|that|the|plan|is|all|to me|and|lets|great|good|nice|perfect|tada|rocket)\b/g;

/** The word alone, or with a note after a mark. "pause the docs task" is for the planner. */
const ORDER = /^(pause|resume|continue)\s*(?:$|[:,.!–—-]+(?:\s+|$)|because\s+)([^]*)$/i;

/** Lower-case words with single spaces. Slack sends an emoji as its name. */
const bare = (text: string) =>
  text
    .toLowerCase()
    .replace(/:skin-tone-\d:|['’]/g, "")
    .replace(/\+1\b|👍/g, " thumbsup ")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .replace(COURTESY, " ")
    .replace(/ +/g, " ")
    .trim();

/** Nothing else may be said, since "approved, but drop the docs" asks for another plan. */
function approves(words: string, isAddressed: boolean): boolean {
  const said = bare(words);
  const agreed = isAddressed ? said.replace(APPROVAL, " ").replace(ASSENT, " ") : said.replace(APPROVAL, " ");
  const isQuestion = words.includes("?") || said.startsWith("is ");
  return agreed !== said && !isQuestion && !agreed.replace(ASSENT, " ").replace(PADDING, " ").trim();
}

export function meaningOf(text: string, situation: Situation): Meaning {
  const { botId, asked, owesReason, isOperator } = situation;
  const rest = text.replace(new RegExp(`<@${botId}(\\|[^>]*)?>`, "g"), "");
  const isAddressed = rest !== text;
  const words = fromSlack(rest).replace(/^[:,]\s*/, "");
  const means = (kind: Meaning["kind"], said = words): Meaning => ({ kind, words: said });
  if (!isAddressed && (!words || /^\s*<[@!]/.test(text))) return means("none");

  // "progress" or "the status" may be just what the planner asked for.
  const mayBeAnswer = asked === "question" && !words.includes("?") && bare(words) !== "status";
  if (STATUS.test(bare(words)) && !mayBeAnswer) return means("status");
  if (asked === "review" && approves(words, isAddressed)) return means("approve");
  if (isAddressed) {
    if (!/\S/.test(words) || /^(help|hi|hello|hey)?\W*$/i.test(words)) return means("help");
    const [, order, note = ""] = ORDER.exec(words) ?? [];
    if (order?.toLowerCase() === "pause") return means("pause", note);
    if (order && situation.isAndonRaised) return means("resume", note);
  }
  if (owesReason && !(isAddressed && isOperator)) return means("reason");
  if (asked === "question") return means("answer");
  return means(isAddressed ? "steer" : "aside");
}
