// Projects for the real runners, which run.sh has put on PATH. Each has a HOME of its own.
import { execFileSync } from "node:child_process";
import { realpathSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import which from "which";
import { Project } from "../rig/collected.js";

const CACHE = process.env.ECOSYSTEMS_CACHE;
if (!CACHE) throw new Error("Start this suite with `npm run test:ecosystems`, which installs its tools.");

const MODULES = fileURLToPath(new URL("node_modules", import.meta.url));

export function nodeProject(files) {
  const project = new Project(files, {
    tools: ["npm"],
    env: ({ bin }) => ({ PATH: `${MODULES}/.bin:${bin}`, npm_config_update_notifier: "false", NO_COLOR: "1" }),
  });
  symlinkSync(MODULES, join(project.repo, "node_modules"));
  return project;
}

export const pythonProject = (files) =>
  new Project(files, { tools: ["make"], env: ({ bin }) => ({ PATH: `${CACHE}/venv/bin:${bin}` }) });

export function goProject(files) {
  const root = execFileSync("go", ["env", "GOROOT"], { encoding: "utf8" }).trim();
  const env = { GOROOT: root, GOCACHE: `${CACHE}/go-build`, GOTOOLCHAIN: "local", GOPROXY: "off", CGO_ENABLED: "0" };
  return new Project({ "go.mod": "module example.com/m\n\ngo 1.19\n", ...files }, { tools: ["go"], env });
}

const pathWith = (bin, programs) => [bin, ...programs.map((name) => dirname(which.sync(name)))].join(":");

export const rustProject = (files) =>
  new Project(files, {
    env: ({ bin }) => ({
      PATH: pathWith(bin, ["cargo", "cc"]),
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    }),
  });

export const javaProject = (files) =>
  new Project(files, {
    env: ({ bin, home }) => ({
      PATH: pathWith(bin, ["mvn", "gradle", "xargs"]),
      JAVA_HOME: dirname(dirname(realpathSync(which.sync("javac")))),
      // Java does not read HOME.
      MAVEN_OPTS: `-XX:TieredStopAtLevel=1 -Duser.home=${home} -Dmaven.repo.local=${CACHE}/m2`,
      GRADLE_OPTS: `-XX:TieredStopAtLevel=1 -Duser.home=${home} -Dorg.gradle.daemon=false`,
      GRADLE_USER_HOME: `${CACHE}/gradle-home`,
    }),
  });

/** Makes a repository of a project, for the CLI to run in. */
export function committed(project) {
  project.git("init", "--quiet", "--initial-branch=main");
  project.commit({}, "Start");
  return project;
}
