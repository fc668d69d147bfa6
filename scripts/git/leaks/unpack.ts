// A file's bytes as text to search. An archive is opened, since packing a folder takes its env files along unseen.
import { StringDecoder } from "node:string_decoder";
import { Gunzip, Inflate, Unzip, type AsyncFlateStreamHandler, type UnzipDecoder } from "fflate";

interface Unpacker {
  push(bytes: Uint8Array): void;
}

/** Gives up on a file that is encrypted or damaged, where the library's own would go on gathering its bytes. */
class ZippedFile implements UnzipDecoder {
  static readonly compression = 8;
  ondata!: AsyncFlateStreamHandler;
  #inflate: Inflate | null = new Inflate((bytes, isLast) => this.ondata(null, bytes, isLast));

  push(bytes: Uint8Array, isLast: boolean): void {
    try {
      this.#inflate?.push(bytes, isLast);
    } catch {
      this.#inflate = null;
    }
  }
}

/** How each format starts, when it is read as UTF-8. A tar file needs no opening, as it holds its files as they are. */
const FORMATS: Record<string, (emit: (bytes: Uint8Array) => void) => Unpacker> = {
  "\u001F\uFFFD\u0008": (emit) => new Gunzip(emit),
  "PK\u0003\u0004"(emit) {
    const zip = new Unzip((file) => {
      emit(Buffer.from("\n"));
      file.ondata = (_error, bytes) => emit(bytes);
      if (file.compression === 0 || file.compression === ZippedFile.compression) file.start();
    });
    zip.register(ZippedFile);
    return zip;
  },
};

/** Packed bytes can grow a thousandfold, so few are opened at a time. */
const BYTES_AT_ONCE = 8192;

const formatOf = (start: string) => Object.entries(FORMATS).find(([mark]) => start.startsWith(mark))?.[1];

export const isArchive = (start: string): boolean => formatOf(start) !== undefined;

/**
 * Piece by piece. An archive is read twice: unpacked, as far as it can be, and then as it is, for its names, its
 * comments and whatever follows a fault.
 */
export async function* textOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  const pieces: string[] = [];
  let unpacker: Unpacker | null | undefined;
  for await (const chunk of bytes) {
    if (unpacker === undefined)
      unpacker = formatOf(chunk.toString("utf8", 0, 4))?.((some) => pieces.push(decoder.write(some))) ?? null;
    if (!unpacker) yield decoder.write(chunk);
    else if (!(yield* unpack(unpacker, chunk, pieces))) break;
  }
  if (!unpacker) return;
  yield "\n";
  for await (const chunk of bytes) yield decoder.write(chunk);
}

/** Yields what `unpacker` puts in `pieces`. False if it is damaged here. */
function* unpack(unpacker: Unpacker, chunk: Buffer, pieces: string[]): Generator<string, boolean> {
  for (let from = 0; from < chunk.length; from += BYTES_AT_ONCE) {
    try {
      unpacker.push(chunk.subarray(from, from + BYTES_AT_ONCE));
    } catch {
      return false;
    } finally {
      yield* pieces.splice(0).filter(Boolean);
    }
  }
  return true;
}
