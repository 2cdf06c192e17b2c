import type { Document } from 'yaml';
import { NylError } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import { parseYaml, type Reading, toDocument, type YamlDocument } from '../../model/yaml/read.js';
import type { Output } from '../runtime/data.js';
import { here } from '../runtime/progress.js';
import { locate } from '../syntax/site.js';
import { Insertion } from './insertion.js';
import { piecesOf } from './markup.js';
import { MARK, numbered, Skeleton } from './skeleton.js';

interface Parsed {
  documents: Document.Parsed[];
  slots: number;
}

/** Parsed documents by their text. Values are not in that text, so all renders that take one path share a parse. */
export type ParseCache = Map<string, Parsed>;

const LONE_TOKEN = new RegExp(`^ *${MARK}s\\d+ *$`, 'm');

function parse(chunk: string, place: Reading['locate']): Parsed {
  const { text, slots } = numbered(chunk);
  try {
    return { documents: parseYaml(text, place), slots };
  } catch (error) {
    if (!(error instanceof NylError)) throw error;
    // The parser quotes the text that it stopped at, which may have come from data.
    const message = error.message
      .replace(/^(invalid YAML: .*?)(: .*|\\.*| "[^"]*".*)$/s, '$1')
      .replaceAll(new RegExp(`${MARK}\\w*`, 'g'), '{{ … }}');
    const hint = LONE_TOKEN.test(text)
      ? `${error.hint}; a value on a line of its own adds entries only with "| toyaml", and a string only with "| safe"`
      : error.hint;
    throw new NylError(message, { location: error.location, hint });
  }
}

/** The documents that a template printed, empty ones included. */
export function readOutput(output: Output, cache: ParseCache = new Map()): YamlDocument[] {
  const skeleton = new Skeleton(piecesOf(output));
  const fallback = here();
  // A directive belongs to the document after it, so text that has one stays whole.
  const chunks = /^%(YAML|TAG) /m.test(skeleton.text) ? [skeleton.text] : skeleton.text.split(/(?<=\n)(?=---\s)/);
  let [offset, slot] = [0, 0];
  return chunks.flatMap((chunk) => {
    const start = offset;
    const place = (within: number) => locate(skeleton.siteAt(start + within) ?? fallback);
    const { documents, slots } = memo(cache, chunk, () => parse(chunk, place));
    const insertion = new Insertion(skeleton.slots.slice(slot, slot + slots), place);
    offset += chunk.length;
    slot += slots;
    return documents.map((document) => toDocument(document, insertion));
  });
}
