// Where an engine and its runners meet: the server, how to reach it, and a repository's task queue.
import { coreOf } from "../../git/address.ts";
import type { Repository } from "../../git/repository.ts";
import type { Settings } from "../../model/settings.ts";
import { readInput } from "../../store/files.ts";
import { errorMessage, UserError } from "../../util/errors.ts";
import type { Env } from "../../util/secrets.ts";

const MAX_PEM_BYTES = 1_000_000;
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\]):/i;

export interface ConnectionOptions {
  address: string;
  apiKey?: string;
  metadata: Record<string, string>;
  tls: false | { serverNameOverride?: string; serverRootCACertificate?: Buffer; clientCertPair?: object };
}

export interface TemporalAddress {
  namespace: string;
  connection: ConnectionOptions;
}

/** Reads the variables that Temporal's own tools read. */
export function temporalAddressOf(address: string | undefined, env: Env): TemporalAddress {
  if (!address) {
    throw new UserError(
      "No Temporal server is named.",
      'Give --temporal <host:port>, set TEMPORAL_ADDRESS, or set "temporal": { "address": ... } in orchestrate.json.',
    );
  }
  if (!/^([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i.test(address) || !URL.canParse(`tcp://${address}`))
    throw new UserError(`"${address}" is not the address of a Temporal server.`, "Give host:port, with no scheme.");
  const namespace = env.TEMPORAL_NAMESPACE || "default";
  const apiKey = env.TEMPORAL_API_KEY;
  // Temporal Cloud routes a call that has an API key by this header.
  const metadata = { "temporal-namespace": namespace };
  return { namespace, connection: { address, metadata, tls: tlsOf(address, env), ...(apiKey && { apiKey }) } };
}

function tlsOf(address: string, env: Env): ConnectionOptions["tls"] {
  const wanted = env.TEMPORAL_TLS?.toLowerCase();
  if (wanted === "false" || wanted === "0") return false;
  if (wanted && wanted !== "true" && wanted !== "1")
    throw new UserError(`TEMPORAL_TLS is "${env.TEMPORAL_TLS}".`, "Set it to true or false.");
  const [crt, key, authority] = ["CLIENT_CERT", "CLIENT_KEY", "SERVER_CA_CERT"].map((name) => pem(env, name));
  if (!crt !== !key) {
    throw new UserError(
      "Only one of Temporal's client certificate and its key is set.",
      "Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, or neither.",
    );
  }
  const tls = {
    ...(crt && { clientCertPair: { crt, key } }),
    ...(authority && { serverRootCACertificate: authority }),
    ...(env.TEMPORAL_TLS_SERVER_NAME && { serverNameOverride: env.TEMPORAL_TLS_SERVER_NAME }),
  };
  // A ticket holds the key to its turn, so it leaves this machine in the clear only if the user says so.
  return !LOOPBACK.test(address) || wanted || env.TEMPORAL_API_KEY || Object.keys(tls).length > 0 ? tls : false;
}

function pem(env: Env, name: string): Buffer | undefined {
  const [data, path] = [env[`TEMPORAL_TLS_${name}_DATA`], env[`TEMPORAL_TLS_${name}_PATH`]];
  if (data || !path) return data ? Buffer.from(data) : undefined;
  try {
    const text = readInput(path, MAX_PEM_BYTES);
    if (text === null) throw new Error(`${path} does not exist.`);
    return Buffer.from(text);
  } catch (error) {
    throw new UserError(`TEMPORAL_TLS_${name}_PATH cannot be read: ${errorMessage(error)}`, "Name a PEM file.");
  }
}

export interface Queue {
  name: string;
  /** The repository's remote, without credentials. */
  repoUrl: string;
}

/** Each repository has a queue of its own, so a runner is never handed a turn that it does not serve. */
export function queueOf({ root, remote }: Pick<Repository, "root" | "remote">, settings: Settings["temporal"]): Queue {
  if (!remote) {
    throw new UserError(
      `${root} has no remote, and code reaches a fleet's runners through one.`,
      "Add one with `git remote add origin <url>`, or give --repo <url>.",
    );
  }
  const repoUrl = remote.address;
  return { name: `${settings.taskQueue}:${coreOf(repoUrl)}`, repoUrl };
}
