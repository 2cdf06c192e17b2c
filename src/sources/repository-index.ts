import { parse } from 'yaml';
import { NylError } from '../model/errors.js';
import { isObject, type Json, objectsAt, stringAt, valueAt } from '../model/json.js';
import { memo, once } from '../model/memo.js';
import { AS_TEXT } from '../model/yaml/parse.js';

export interface IndexEntry {
  version: string;
  url: string;
  /** SHA-256 of the archive, where the index gives one. */
  digest?: string;
}

const USED_FIELD = /^["']?(version|urls|digest|<<)["']?\s*:/;

function parseText(text: string): Json {
  return parse(text, { ...AS_TEXT, merge: true, logLevel: 'error' });
}

/** The text under each chart's name, if `entries` is a map in block style, as every index generator writes it. */
function splitByChart(text: string): Map<string, string> | undefined {
  const start = /^entries:[ \t]*\n(?=( +)[^\s#{])/m.exec(text);
  if (!start) return undefined;
  const rest = text.slice(start.index + start[0].length);
  const body = rest.slice(0, /\n[^\s#]/.exec(rest)?.index);
  const names = [...body.matchAll(new RegExp(`^${start[1]}(?![\\s#]|-\\s)(["']?)(.+?)\\1:(?=\\s|$)`, 'gm'))];
  return new Map(
    names.map((name, at) => [name[2] ?? '', body.slice(name.index + name[0].length, names[at + 1]?.index)]),
  );
}

/** Drops the descriptions, annotations and the like, which are nine tenths of an entry. */
function keepUsedFields(list: string): string {
  const dash = /^\s*\n( *- )\w/.exec(list)?.[1];
  if (!dash) return list;
  const kept: string[] = [];
  let used = false;
  for (const line of list.split('\n')) {
    const startsItem = line.startsWith(dash);
    const field = line.slice(dash.length);
    if (startsItem && !/^["'\w]/.test(field)) return list;
    if (startsItem) kept.push(dash);
    if (/^[^\s#-]/.test(field)) used = USED_FIELD.test(field);
    if (used && !/^\s*#/.test(line)) kept.push(' '.repeat(dash.length) + field);
  }
  return kept.join('\n');
}

function toEntries(list: Json | undefined): IndexEntry[] {
  return objectsAt(list).flatMap((item) => {
    const [version, url] = [stringAt(item, 'version'), stringAt(item, 'urls', 0)];
    const digest = /^(?:sha256:)?([\da-f]{64})$/.exec(stringAt(item, 'digest') ?? '')?.[1];
    return version && url ? [{ version, url, digest }] : [];
  });
}

/** An index.yaml. Real ones reach 20 MB, so only the charts that are asked for are parsed. */
export class RepositoryIndex {
  readonly #blocks: Map<string, string> | undefined;
  readonly #entries = new Map<string, IndexEntry[]>();
  readonly #whole: () => Json;

  constructor(source: string, url: string) {
    const text = source.replaceAll('\r\n', '\n');
    this.#blocks = splitByChart(text);
    this.#whole = once(() => {
      try {
        const entries = valueAt(
          text.startsWith('{"') || /^\{\s+"/.test(text) ? JSON.parse(text) : parseText(text),
          'entries',
        );
        if (entries !== undefined) return entries;
      } catch {
        // Reported below, without the parser's words: they would quote a login page.
      }
      throw new NylError(`${url} is not the index of a Helm repository`, {
        hint: 'give the URL that `helm repo add` takes; a Git URL must end in .git or start with git+',
      });
    });
  }

  get names(): string[] {
    if (this.#blocks) return [...this.#blocks.keys()];
    const whole = this.#whole();
    return isObject(whole) ? Object.keys(whole) : [];
  }

  entries(chart: string): IndexEntry[] {
    return memo(this.#entries, chart, () => toEntries(this.#list(chart)));
  }

  #list(chart: string): Json | undefined {
    try {
      if (this.#blocks) return parseText(keepUsedFields(this.#blocks.get(chart) ?? ''));
    } catch {
      // An alias may point outside the chart's own block.
    }
    return valueAt(this.#whole(), chart);
  }
}
