import { type CachePart, clearPart, measurePart, type PartUsage } from '../system/cache.js';
import { createSession } from '../system/session.js';

export type { CachePart, PartUsage };

export interface CacheOptions {
  /** `NYL_CACHE_DIR`, or `nyl` in the user's cache folder, by default. */
  cacheDir?: string;
  /** Both by default. */
  parts?: readonly CachePart[];
}

export interface CacheUsage {
  dir: string;
  parts: PartUsage[];
}

function eachPart({ cacheDir, parts = ['renders', 'downloads'] }: CacheOptions, visit: typeof measurePart): CacheUsage {
  const { cacheDir: dir, redactor } = createSession({ cacheDir });
  try {
    return { dir, parts: parts.map((part) => visit(dir, part)) };
  } catch (error) {
    throw redactor.scrub(error);
  }
}

/** What the cache holds. Downloads are charts, Git sources and unpacked bundles. */
export function cacheUsage(options: CacheOptions = {}): CacheUsage {
  return eachPart(options, measurePart);
}

/** Deletes what nyl put into the cache, and nothing else. Returns what it held. */
export function clearCache(options: CacheOptions = {}): CacheUsage {
  return eachPart(options, clearPart);
}
