// An editable install makes Python import the user's checkout from anywhere, and `pip install` in one clone would
// change the environment for all.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runCommand } from "../process/command.ts";
import { entriesOf, realPath } from "../process/sandbox/real-paths.ts";
import { ownPath, pathList, type Detour, type Surroundings } from "./detour.ts";
import { Redirect, smallText } from "./redirect.ts";

const MANIFEST = /^(pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt|Pipfile)$/;
/** What Python reads as it starts, and the modules that those lines import for an editable install. */
const PATH_FILE = /\.(pth|egg-link)$|^_.*\.py$/;

const namesIn = (folder: string) => entriesOf(folder).map(({ name }) => name);
const isVirtualenv = (folder: string) => existsSync(join(folder, "pyvenv.cfg"));

export async function pythonDetours(around: Surroundings): Promise<Detour[]> {
  const { env, root, redirect } = around;
  const folders = [root, ...entriesOf(root).flatMap((entry) => (entry.isDirectory() ? join(root, entry.name) : []))];
  const isPythonProject = folders.some((folder) => namesIn(folder).some((name) => MANIFEST.test(name)));
  const venv = [...pathList(env.PATH).map(dirname), ...pathList(env.VIRTUAL_ENV)].find(
    (folder) => folder.startsWith("/") && isVirtualenv(folder),
  );
  const sites = venv ? sitesOf(venv).map((site) => join(venv, site)) : [];
  const isEditable = sites.flatMap(pathFilesIn).some(([, text]) => redirect.isNamedIn(text));
  const isLayered = venv !== undefined && (isPythonProject || isEditable || redirect.holds(venv));
  if (isLayered) return [layerOver(venv, redirect), installedCopies(sites, venv, redirect)];
  if (!isPythonProject) return [];
  const shared = await sitesOfPython(around);
  return [editableInstalls(shared, redirect), installedCopies(shared, null, redirect)];
}

const sitesOf = (venv: string) =>
  namesIn(join(venv, "lib"))
    .map((name) => `lib/${name}/site-packages`)
    .filter((site) => existsSync(join(venv, site)));

const pathFilesIn = (site: string): [name: string, text: string][] =>
  namesIn(site).flatMap((name) => {
    const text = PATH_FILE.test(name) ? smallText(join(site, name)) : null;
    return text === null ? [] : [[name, text]];
  });

/** A virtualenv of the clone's own, which has the user's packages on its path and its editable installs in the clone. */
function layerOver(venv: string, redirect: Redirect): Detour {
  const itself = new Redirect([venv]);
  const [, pythonFolder] = /^home *= *(\/.*)/m.exec(smallText(join(venv, "pyvenv.cfg")) ?? "") ?? [];
  return {
    about: `the virtualenv ${venv}`,
    borrows: [venv, ...sitesOf(venv).map((site) => join(venv, site)), ...(pythonFolder ? [dirname(pythonFolder)] : [])],
    addFiles(own, clone) {
      const layer = own.folder("venv");
      const moved = (text: string) => redirect.into(clone, itself.into(layer.path, text));
      layer.copyIn(join(venv, "pyvenv.cfg"), "pyvenv.cfg", { dereference: true });
      for (const name of namesIn(join(venv, "bin"))) {
        const program = join(venv, "bin", name);
        const text = smallText(program);
        if (text === null) layer.link(realPath(program), `bin/${name}`, { isSymbolic: true });
        else layer.write(`bin/${name}`, moved(text), { mode: statSync(program).mode });
      }
      for (const site of sitesOf(venv)) {
        // Python reads these by name, and reads none in a folder that one of them adds.
        layer.write(`${site}/0-packages.pth`, `${join(venv, site)}\n`);
        for (const [name, text] of pathFilesIn(join(venv, site)))
          if (name.endsWith(".pth") || redirect.isNamedIn(text)) layer.write(`${site}/${name}`, moved(text));
      }
    },
    variables(env, clone) {
      const [layer, counterpart] = [ownPath(clone, "venv"), redirect.into(clone, venv)];
      // One that `setup` or `copy` puts where the checkout has its own comes first.
      const chosen = counterpart === venv ? [layer] : [counterpart, layer];
      const PATH = pathList(env.PATH).flatMap((folder) =>
        dirname(folder) === counterpart ? chosen.map((one) => join(one, "bin")) : folder,
      );
      return { PATH: PATH.join(":"), VIRTUAL_ENV: env.VIRTUAL_ENV && (chosen.find(isVirtualenv) ?? layer) };
    },
  };
}

/** For a Python that is no virtualenv, such as conda's or pyenv's. The flags keep it from running anyone's code. */
async function sitesOfPython({ env }: Surroundings): Promise<string[]> {
  const script = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";
  const answer = await runCommand("python3", ["-I", "-S", "-c", script], { env, deadlineMs: 30_000 }).catch(() => null);
  return answer?.stdout.match(/^\/.*/gm) ?? [];
}

/** `PYTHONPATH` comes before every install. */
function editableInstalls(sites: readonly string[], redirect: Redirect): Detour {
  const folders = new Set<string>();
  let unknown: string | undefined;
  for (const site of sites)
    for (const [name, text] of pathFilesIn(site))
      for (const line of text.split("\n").filter((one) => redirect.isNamedIn(one))) {
        // A line is a folder, or else setuptools' table of packages.
        const table = [...line.matchAll(/'([\w.]+)': \[?'([^']+)'/g)].map(([, module = "", path = ""]) => {
          const ending = `/${module.replaceAll(".", "/")}`;
          return path.endsWith(ending) ? path.slice(0, -ending.length) : "";
        });
        const found = line.startsWith("/") ? [line.trim()] : table;
        if (found.length === 0 || found.includes("")) unknown = join(site, name);
        for (const folder of found) if (redirect.holds(folder)) folders.add(folder);
      }
  return {
    ...(folders.size > 0 && { about: "Python's editable installs" }),
    variables(env, clone) {
      const paths = [...pathList(env.PYTHONPATH), ...[...folders].map((folder) => redirect.into(clone, folder))];
      return folders.size > 0 ? { PYTHONPATH: paths.join(":") } : {};
    },
    leadsOut: (clone) =>
      unknown && !(clone && hasOwnVirtualenv(clone))
        ? `${unknown} makes Python import your checkout. Install the project in a virtualenv, or have \`setup\` make one.`
        : undefined,
  };
}

const hasOwnVirtualenv = (clone: string) => namesIn(clone).some((name) => isVirtualenv(join(clone, name)));

/** After a plain `pip install .`, Python imports the project as it was then. */
function installedCopies(sites: readonly string[], venv: string | null, redirect: Redirect): Detour {
  const copyIn = (folders: readonly string[], from: Redirect) =>
    folders
      .flatMap((site) => namesIn(site).flatMap((name) => (name.endsWith(".dist-info") ? join(site, name) : [])))
      .find((record) => {
        const origin = smallText(join(record, "direct_url.json")) ?? "";
        return from.isNamedIn(origin) && origin.includes('"dir_info"') && !/"editable":\s*true/.test(origin);
      });
  const copy = copyIn(sites, redirect);
  if (!copy) return {};
  const [name] = basename(copy).split("-");
  // An editable install would come after that copy on Python's path.
  const isInstalledAgain = (clone: string) =>
    venv &&
    copyIn(
      sitesOf(venv).map((site) => ownPath(clone, "venv", site)),
      new Redirect([clone]),
    );
  return {
    leadsOut: (clone) =>
      clone && (hasOwnVirtualenv(clone) || isInstalledAgain(clone))
        ? undefined
        : `Python imports a copy of ${name} that was installed from your checkout into ${dirname(copy)}. Install it there with \`pip install -e\` instead.`,
  };
}
