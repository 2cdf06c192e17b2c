import { join } from 'node:path';
import { labelFolder } from '../model/errors.js';
import { memo, once } from '../model/memo.js';
import { during, type Session } from '../model/session.js';
import { pathKind } from '../system/files.js';
import type { Keyring } from './access.js';
import { type DownloadCache, notCached } from './cache.js';
import type { Pins } from './pins.js';
import { describeGit, type GitSource } from './references.js';

export const COMMIT = /^([\da-f]{40}|[\da-f]{64})$/;

/** The files of Git commits, through the pins and the cache. Tags and commits are fetched once; branches move. */
export class Checkouts {
  readonly #roots = new Map<string, Promise<string>>();
  readonly #fetches = new Map<string, Promise<string>>();
  readonly #git = once(async () => new (await import('./git.js')).Git(this.session, this.keyring));

  constructor(
    readonly session: Session,
    readonly keyring: Keyring,
    readonly cache: DownloadCache,
    readonly pins: Pins,
  ) {}

  root(source: GitSource): Promise<string> {
    return memo(this.#roots, describeGit(source), async () => {
      const commit = await this.#resolve(source);
      this.pins.use({ repository: source.url, ref: source.ref, commit });
      labelFolder(this.#path(commit), `${source.url}//`);
      return this.#path(commit);
    });
  }

  async #resolve(source: GitSource): Promise<string> {
    const { url, ref } = source;
    const fixed = this.pins.commit(url, ref) ?? (COMMIT.test(ref) ? ref : undefined);
    if (fixed) return this.#fetch(source, fixed);
    const key = ['git', url, ref];
    const known = this.cache.recall(key, 'commit', 'kind');
    const settled = this.session.offline || (known?.kind === 'fixed' && this.pins.unpinned !== 'refresh');
    if (known && settled) return this.#fetch(source, known.commit);
    if (this.session.offline) throw notCached(describeGit(source));
    const found = await during(this.session, `asking ${url}`, async () => (await this.#git()).resolve(source));
    const commit = await this.#fetch(source, found.commit);
    this.cache.note(key, { commit, kind: !found.name || found.name.startsWith('refs/tags/') ? 'fixed' : 'moving' });
    return commit;
  }

  async #fetch(source: GitSource, commit: string): Promise<string> {
    if (pathKind(this.#path(commit))) return commit;
    if (this.session.offline) throw notCached(describeGit(source));
    const checkOut = async () => (await this.#git()).checkOut(source, commit, this.cache.folder('git'));
    return memo(this.#fetches, `${source.url} ${commit}`, () =>
      during(this.session, `fetching ${source.url}`, checkOut),
    );
  }

  #path(commit: string): string {
    return join(this.cache.folder('git'), commit);
  }
}
