// A preload under which a process cannot see the others. BLIND is `namespace`, as in another PID namespace, or `refused`,
// as where the system will not show them. Real namespaces need rights that a test cannot count on.
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const isNamespace = process.env.BLIND === "namespace";
const refuse = (code) => {
  throw Object.assign(new Error(code), { code });
};
const isHidden = (pid) => !isNamespace || Number(pid) !== process.pid;
const { openSync, readlinkSync } = fs;
const { execFileSync } = childProcess;
const kill = process.kill.bind(process);

fs.openSync = (path, ...rest) => {
  const [, pid] = /^\/proc\/(\d+)\//.exec(String(path)) ?? [];
  return pid && isHidden(pid) ? refuse("ENOENT") : openSync(path, ...rest);
};
childProcess.execFileSync = (command, ...rest) => (command === "ps" ? refuse("EPERM") : execFileSync(command, ...rest));
if (isNamespace) {
  fs.readlinkSync = (path, ...rest) => (path === "/proc/self/ns/pid" ? "pid:[1]" : readlinkSync(path, ...rest));
  // Without /proc there is no namespace to be in.
  if (process.platform === "linux")
    process.kill = (pid, name) => (pid > 0 && isHidden(pid) ? refuse("ESRCH") : kill(pid, name));
}
syncBuiltinESMExports();
