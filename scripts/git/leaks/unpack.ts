// A file's bytes as text to search. An archive is opened, since packing a folder takes its env files along unseen.
import { StringDecoder } from "node:string_decoder";
import { Gunzip, Unzip, UnzipInflate } from "fflate";

interface Unpacker {
  push(bytes: Uint8Array): void;
}

/** How each format starts, when it is read as UTF-8. A tar file needs no opening, as it holds its files as they are. */
const FORMATS: Record<string, (emit: (bytes: Uint8Array) => void) => Unpacker> = {
  "\u001F\uFFFD\u0008": (emit) => new Gunzip(emit),
  "PK\u0003\u0004"(emit) {
    const zip = new Unzip((file) => {
      emit(Buffer.from(`\n${file.name}\n`));
      // One that is encrypted or damaged must not hide those after it.
      file.ondata = (error, bytes) => error ?? emit(bytes);
      if (file.compression === 0 || file.compression === UnzipInflate.compression) file.start();
    });
    zip.register(UnzipInflate);
    return zip;
  },
};

/** Packed bytes can grow a thousandfold, so few are opened at a time. */
const BYTES_AT_ONCE = 8192;

const formatOf = (start: string) => Object.entries(FORMATS).find(([mark]) => start.startsWith(mark))?.[1];

export const isArchive = (start: string): boolean => formatOf(start) !== undefined;

/** Piece by piece. From where an archive is damaged, its bytes are taken as they are. */
export async function* textOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  const pieces: string[] = [];
  const emit = (some: Uint8Array) => void pieces.push(decoder.write(some));
  const asItIs = { push: emit };
  let unpacker: Unpacker | undefined;
  for await (const chunk of bytes) {
    unpacker ??= formatOf(chunk.toString("utf8", 0, 4))?.(emit) ?? asItIs;
    for (let from = 0; from < chunk.length; from += BYTES_AT_ONCE) {
      const some = chunk.subarray(from, from + BYTES_AT_ONCE);
      try {
        unpacker.push(some);
      } catch {
        (unpacker = asItIs).push(some);
      }
      yield* pieces.splice(0).filter(Boolean);
    }
  }
}
