import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { Session } from '../../model/session.js';
import { RENDER_NAME, RENDERS_FOLDER } from '../../system/cache.js';
import { writeAtomically } from '../../system/files.js';

const MAX_CACHE_BYTES = 512 * 2 ** 20;
const MAX_IDLE_MS = 30 * 24 * 3600_000;
const USE_PRECISION_MS = 3600_000;
const BYTES_BETWEEN_TRIMS = 2 ** 19;
// Counting small entries as larger bounds their number too.
const LEAST_COUNTED_BYTES = 16 * 1024;

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const PIECE_BYTES = 64 * 1024;

const hmac = (key: string | Buffer, text: string) => createHmac('sha256', key).update(text).digest();

/** Values on disk that only the key's holder can name, read or forge. No fault of the disk is an error. */
export class SealedStore {
  readonly #dir: string;
  readonly #namingKey: Buffer;
  readonly #sealingKey: Buffer;
  #writtenBytes = 0;

  constructor(
    readonly session: Session,
    key: string,
  ) {
    this.#dir = join(session.cacheDir, RENDERS_FOLDER);
    this.#namingKey = hmac(key, 'names');
    this.#sealingKey = hmac(key, 'contents');
  }

  /** A keyed hash, so that nobody can test a guess at a secret against it. */
  nameOf(...parts: unknown[]): string {
    return hmac(this.#namingKey, JSON.stringify(parts)).toString('hex');
  }

  /** Undefined for an entry that is absent, damaged, or moved from another name. */
  read<T>(name: string): T | undefined {
    const file = `${this.#dir}/${name}`;
    let value: T | undefined;
    try {
      const stats = statSync(file, { throwIfNoEntry: false });
      if (!stats) return undefined;
      const sealed = readFileSync(file);
      const decipher = createDecipheriv(CIPHER, this.#sealingKey, sealed.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(name)).setAuthTag(sealed.subarray(-TAG_BYTES));
      const content = sealed.subarray(NONCE_BYTES, -TAG_BYTES);
      // In pieces and in place, since Node would allocate the whole twice more.
      for (let at = 0; at < content.length; at += PIECE_BYTES) {
        content.set(decipher.update(content.subarray(at, at + PIECE_BYTES)), at);
      }
      decipher.final();
      value = deserialize(content);
      // `trim` takes this as the time of the last use.
      if (Date.now() - stats.mtimeMs > USE_PRECISION_MS) utimesSync(file, new Date(), new Date());
    } catch {
      // A damaged entry, or a hit on a read-only disk.
    }
    return value;
  }

  write(name: string, value: unknown): void {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#sealingKey, nonce).setAAD(Buffer.from(name));
    const sealed = Buffer.concat([nonce, cipher.update(serialize(value)), cipher.final(), cipher.getAuthTag()]);
    this.#tryTo('write to', () => {
      mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
      writeAtomically(join(this.#dir, name), sealed, 0o600);
      this.#writtenBytes += Math.max(sealed.length, LEAST_COUNTED_BYTES);
    });
  }

  /** Trimming looks at every entry, which would slow each edit down. So a run that wrote little does it only by chance. */
  close(): void {
    if (Math.random() * BYTES_BETWEEN_TRIMS < this.#writtenBytes) this.trim();
    this.#writtenBytes = 0;
  }

  /** Deletes entries that have long been idle, then the least recently used down to `maxBytes`. */
  trim(maxBytes = MAX_CACHE_BYTES): void {
    this.#tryTo('trim', () => {
      const entries = readdirSync(this.#dir).flatMap((name) => {
        const file = `${this.#dir}/${name}`;
        const stats = RENDER_NAME.test(name) ? statSync(file, { throwIfNoEntry: false }) : undefined;
        return stats?.isFile() ? { file, size: stats.size, used: stats.mtimeMs } : [];
      });
      let bytes = 0;
      for (const { file, size, used } of entries.sort((a, b) => b.used - a.used)) {
        bytes += Math.max(size, LEAST_COUNTED_BYTES);
        if (bytes > maxBytes || Date.now() - used > MAX_IDLE_MS) rmSync(file, { force: true });
      }
    });
  }

  #tryTo(verb: string, change: () => void): void {
    try {
      change();
    } catch (error) {
      this.session.reporter.debug(`could not ${verb} the render cache: ${(error as Error).message}`);
    }
  }
}
