// Two holes with the same text in the real render hold the same random value, and must go on doing so.

import { compareSync, hashSync } from 'bcryptjs';
import { nodeCrypto } from '../../model/digest.js';
import { decodeBase64, encodeBase64, fromBytes, type Hole } from '../../model/generated.js';
import { memo } from '../../model/memo.js';

/** A value of the new render, and the old one that is kept in its place. */
export interface Kept {
  fresh: string;
  old: string;
  /** Its field's text has changed, so the hole may stand for another value than before. */
  isDoubtful: boolean;
}

/** Shorter text could be alike by chance. */
const DISTINCTIVE_LENGTH = 5;

const hashWith = (algorithm: string) => (text: string) =>
  nodeCrypto().createHash(algorithm).update(text, 'latin1').digest('hex');

const queryEscaped = (text: string) => new URLSearchParams({ k: fromBytes(text) as string }).toString().slice(2);

/** The forms in which charts repeat a password. */
const SPELLINGS: ((text: string) => string)[] = [
  (text) => text,
  encodeBase64,
  (text) => decodeBase64(text) ?? '',
  (text) => text.toLowerCase(),
  (text) => text.toUpperCase(),
  (text) => JSON.stringify(text).slice(1, -1),
  (text) => queryEscaped(text).replaceAll('*', '%2A').replaceAll('%7E', '~'),
  ...['sha256', 'sha1', 'sha512'].map(hashWith),
];

const BCRYPT = /^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$/;
const SALT_LENGTH = 29;

export const isHashOf = (password: string, hash: string) => BCRYPT.test(hash) && compareSync(password, hash);

/** The random values of a release, each with what takes its place. */
export class Copies {
  readonly #byFresh = new Map<string, Kept[]>();
  readonly #freshByOld = new Map<string, Set<string>>();

  constructor(kept: readonly Kept[]) {
    for (const each of kept) {
      memo(this.#byFresh, each.fresh, () => []).push(each);
      if (!each.isDoubtful) memo(this.#freshByOld, each.old, () => new Set()).add(each.fresh);
    }
  }

  /** False if the source may have switched this field over to another password, so that its old text is no guide. */
  #isSure({ old, isDoubtful }: Kept): boolean {
    return !isDoubtful && this.#freshByOld.get(old)?.size === 1;
  }

  /** What a hole keeps: its own old text, unless other holes know better. */
  choose(own: Kept): string {
    if (this.#isSure(own) || own.fresh.length < DISTINCTIVE_LENGTH) return own.old;
    return this.#byFresh.get(own.fresh)?.find((other) => this.#isSure(other))?.old ?? own.old;
  }

  /** For a hole that repeats one of the values in some form, the kept value in that form. */
  respell({ text }: Hole): string | undefined {
    const all = [...this.#byFresh.values()].map(([first]) => ({ ...(first as Kept), old: this.choose(first as Kept) }));
    for (const spell of SPELLINGS) {
      for (const { fresh, old } of all) {
        const [from, to] = [spell(fresh), spell(old)];
        if (from === text && to) return to;
        const start = text.length >= DISTINCTIVE_LENGTH ? from.indexOf(text) : -1;
        if (start >= 0 && to.length >= start + text.length) return to.slice(start, start + text.length);
      }
    }
    const inside = all.filter(({ fresh }) => fresh.length >= DISTINCTIVE_LENGTH && text.includes(fresh));
    if (inside.length > 0) return inside.reduce((rest, { fresh, old }) => rest.replaceAll(fresh, () => old), text);
    const hashed = all.find(({ fresh }) => fresh.length <= 72 && isHashOf(fresh, text));
    return hashed && hashSync(fromBytes(hashed.old) as string, text.slice(0, SALT_LENGTH));
  }
}
