// Package managers write to caches in the home folder, which the user's own builds trust. Inside, each gets another.
import { join } from "node:path";
import type { Env } from "../../util/secrets.ts";

/** Each variable, and the place in the home folder that it replaces. Many more tools follow `XDG_CACHE_HOME`. */
const CACHES = {
  XDG_CACHE_HOME: ".cache",
  npm_config_cache: ".npm",
  npm_package_config_node_gyp_devdir: ".cache/node-gyp",
  PNPM_HOME: ".local/share/pnpm",
  YARN_GLOBAL_FOLDER: ".yarn/berry",
  COREPACK_HOME: ".cache/node/corepack",
  BUN_INSTALL_CACHE_DIR: ".bun/install/cache",
  DENO_DIR: ".cache/deno",
  PIP_CACHE_DIR: ".cache/pip",
  UV_CACHE_DIR: ".cache/uv",
  UV_TOOL_DIR: ".local/share/uv/tools",
  POETRY_CACHE_DIR: ".cache/pypoetry",
  WORKON_HOME: ".local/share/virtualenvs",
  HATCH_DATA_DIR: ".local/share/hatch",
  GOPATH: "go",
  GOMODCACHE: "go/pkg/mod",
  GOCACHE: ".cache/go-build",
  CARGO_HOME: ".cargo",
  MAVEN_USER_HOME: ".m2",
  GRADLE_USER_HOME: ".gradle",
  COURSIER_CACHE: ".cache/coursier",
  NUGET_PACKAGES: ".nuget/packages",
  DOTNET_CLI_HOME: ".dotnet",
  COMPOSER_CACHE_DIR: ".cache/composer",
  BUNDLE_USER_CACHE: ".bundle/cache",
  PUB_CACHE: ".pub-cache",
  HEX_HOME: ".hex",
  CCACHE_DIR: ".cache/ccache",
};

/** Programs that the user has installed into the cache folder. They are used where they are. */
const INSTALLED = {
  PLAYWRIGHT_BROWSERS_PATH: "ms-playwright",
  CYPRESS_CACHE_FOLDER: "Cypress",
  PUPPETEER_CACHE_DIR: "puppeteer",
};

export interface CacheFacts {
  home: string;
  /** Where the caches go. */
  folder: string;
  exists: (path: string) => boolean;
  /** A cache that the user has made writable stays in use. */
  isWritable: (path: string) => boolean;
}

export function cacheVariables(env: Env, { home, folder, exists, isWritable }: CacheFacts): Env {
  const variables: Env = {};
  for (const [name, usual] of Object.entries(CACHES)) {
    const own = env[name] || join(home, usual);
    variables[name] = isWritable(own) ? own : join(folder, usual);
  }
  // npm takes either spelling.
  if (env.NPM_CONFIG_CACHE) variables.NPM_CONFIG_CACHE = variables.npm_config_cache;
  if (env.YARN_CACHE_FOLDER && !isWritable(env.YARN_CACHE_FOLDER)) variables.YARN_CACHE_FOLDER = join(folder, "yarn");
  for (const [name, entry] of Object.entries(INSTALLED)) {
    const path = join(env.XDG_CACHE_HOME || join(home, ".cache"), entry);
    if (!env[name] && exists(path)) variables[name] = path;
  }
  const pythons = env.UV_PYTHON_INSTALL_DIR || join(env.XDG_DATA_HOME || join(home, ".local/share"), "uv/python");
  if (!exists(pythons)) variables.UV_PYTHON_INSTALL_DIR = join(folder, "uv-python");

  // Maven has no variable for its cache, and splits this one at spaces. From 3.9 it also reads what the tail holds.
  const repository = join(home, ".m2/repository");
  if (!isWritable(repository) && !/\s/.test(folder + home)) {
    const flags = `-Dmaven.repo.local=${join(folder, ".m2/repository")} -Dmaven.repo.local.tail=${repository}`;
    variables.MAVEN_OPTS = withFlags(env.MAVEN_OPTS, flags);
  }
  // A daemon would outlive its sandbox, and then serve a build in another.
  variables.GRADLE_OPTS = withFlags(env.GRADLE_OPTS, "-Dorg.gradle.daemon=false");
  return variables;
}

export const withFlags = (earlier: string | undefined, flags: string): string =>
  earlier ? `${earlier} ${flags}` : flags;
