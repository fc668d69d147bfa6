// What has the shape of a secret. The rules are secretlint's recommended ones, called as its core would call them. The
// core itself keeps a profile of every file that it has seen, which would grow for as long as an engine lives.
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintRuleReportDescriptor, SecretLintSourceCode } from "@secretlint/types";

export interface Found {
  value: string;
  kind: string;
}

/** Without the rule that obeys `secretlint-disable`, since an agent can write that. */
const RULES = rules.filter(({ meta }) => !meta.id.endsWith("filter-comments"));

/** By the end of a rule's id. */
const KINDS: Record<string, string> = {
  aws: "AWS key",
  basicauth: "password in an address",
  "database-connection-string": "password in an address",
  github: "GitHub token",
  privatekey: "private key",
};

/** What those rules lack. */
const OTHERS = Object.entries({
  "private key":
    /-----BEGIN (?:ENCRYPTED PRIVATE KEY|PGP PRIVATE KEY BLOCK|\w+ PRIVATE KEY(?=-----\s+Proc-Type))-----(?:(?!-----)[\s\S]){100,20000}-----END/g,
  "Stripe key": /\b[sr]k_live_[A-Za-z0-9]{24,}/g,
  "GitLab token": /\bglpat-[\w-]{20,}/g,
  "Google key": /\bAIza[\w-]{35}(?![\w-])/g,
  "Cursor key": /\b(?:key|crsr)_[a-f0-9]{64}\b/g,
});

/** An address whose password is a plain word or is masked already, or whose host is this machine or a made-up one. */
const HARMLESS_ADDRESS =
  /^[\w+:]+:\/\/[^:/]*:(?:(?:[a-z]{1,14}|\[redacted(?::\w+)?\])@|[^@]*@(?:localhost|127\.0\.0\.1|(?:[\w-]+\.)*(?:example(?:\.com|\.org)?|test|invalid))(?![\w.-]))/;

export function shapesIn(path: string, content: string): Found[] {
  const found = OTHERS.flatMap(([kind, shape]) => [...content.matchAll(shape)].map(([value]) => ({ value, kind })));
  // With no extension, no rule opens a file on disk.
  const source = { content, filePath: path, ext: "", contentType: "text" } as SecretLintSourceCode;
  for (const rule of RULES) {
    const name = rule.meta.id.replace(/.*-rule-/, "");
    const context = {
      createTranslator: () => (messageId: string, data: unknown) => ({ message: "", messageId, data }),
      report({ message, range }: SecretLintRuleReportDescriptor) {
        // The range of an AWS key is off by the length of its name.
        const value = (message.data as { KEY?: string } | undefined)?.KEY ?? content.slice(...range);
        if (message.messageId !== "AWSAccountID") found.push({ value, kind: KINDS[name] ?? `${name} key` });
      },
    };
    void rule.create(context as unknown as SecretLintRuleContext, { enableIDScanRule: true }).file?.(source);
  }
  return found.filter(({ value }) => !HARMLESS_ADDRESS.test(value));
}
