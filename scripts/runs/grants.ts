// Which of a file's settings wait for the user's consent, and how they are shown.
import { layerSettings, SETTINGS, valueAt, type Overrides } from "../model/settings.ts";

export interface Grant {
  key: string;
  value: unknown;
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);

/** What `file` would hand over or lift, less what the layers `above` it override. */
export function grantsIn(file: Overrides, ...above: Overrides[]): Grant[] {
  const [inForce, overriding] = [layerSettings(file, ...above), layerSettings(...above)];
  return [...SETTINGS].flatMap(([key, { needsConsent }]) => {
    const value = valueAt(inForce, key);
    if (!needsConsent || isEmpty(value) || valueAt(overriding, key) !== undefined) return [];
    return needsConsent === true || needsConsent(value) ? [{ key, value }] : [];
  });
}

/** Whole and in plain ASCII, so that no part of a value can hide, or pass for another. */
export const grantText = ({ key, value }: Grant): string =>
  `${key}: ${JSON.stringify(value).replace(/[^ -~]/g, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`)}`;
