// macOS's Seatbelt. In a profile, the last line that matches counts.
import type { Confinement, Mechanism } from "./mechanism.ts";

const START = [
  "(version 1)",
  "(allow default)",
  "(deny file-write*)",
  '(allow file-write* (subpath "/dev"))',
  // Each of these has another program, outside the sandbox, do the work.
  "(deny appleevent-send lsopen job-creation)",
];

export function profileFor({ rules, gateway }: Pick<Confinement, "rules" | "gateway">): string {
  const place = (path: string) => `(subpath ${JSON.stringify(path)})`;
  const network = gateway
    ? ["(deny network-outbound (remote ip))", '(allow network-outbound (remote ip "localhost:*"))']
    : [];
  const files = rules.flatMap(({ path, access }) => [
    // Only the contents are hidden, since a program looks at each folder on the way to a path.
    `(${access === "none" ? "deny" : "allow"} file-read-data ${place(path)})`,
    `(${access === "write" ? "allow" : "deny"} file-write* ${place(path)})`,
    `(${access === "none" ? "deny" : "allow"} network-outbound (remote unix-socket ${place(path)}))`,
  ]);
  return [...START, ...network, ...files].join("\n");
}

export const seatbelt: Mechanism = {
  name: "Seatbelt",
  hasOwnMounts: false,
  guardsParts: true,
  proxyOn: "port",
  wrap: ({ command, args, env }, confinement) => ({
    command: "/usr/bin/sandbox-exec",
    args: ["-p", profileFor(confinement), command, ...args],
    env,
  }),
};
