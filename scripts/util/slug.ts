import anyAscii from "any-ascii";

const MAX_SLUG_CHARS = 40;

export function slugOf(text: string): string {
  const words = anyAscii(text.slice(0, 400))
    .toLowerCase()
    .replaceAll("'", "")
    .match(/[a-z0-9]+/g) ?? ["run"];
  let slug = "";
  for (const word of words) {
    const longer = slug ? `${slug}-${word}` : word.slice(0, MAX_SLUG_CHARS);
    if (longer.length > MAX_SLUG_CHARS) break;
    slug = longer;
  }
  return slug;
}

export function freeSlug(slug: string, isTaken: (slug: string) => boolean): string {
  let free = slug;
  for (let suffix = 2; isTaken(free); suffix++) free = `${slug}-${suffix}`;
  return free;
}
