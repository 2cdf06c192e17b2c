import type { Document } from 'yaml';
import { NylError } from '../../model/errors.js';
import { memo } from '../../model/memo.js';
import { parseYaml, toDocument, type YamlDocument } from '../../model/yaml/read.js';
import type { Output } from '../runtime/data.js';
import { STEPS_PER_PARSED_NODE } from '../runtime/limits.js';
import { here, spend } from '../runtime/progress.js';
import { locate, type Site } from '../syntax/site.js';
import { Insertion } from './insertion.js';
import { piecesOf } from './markup.js';
import { MARK, numbered, Skeleton, type Slot } from './skeleton.js';

interface Parsed {
  documents: Document.Parsed[];
  slots: number;
  nodes: number;
}

/** Parsed documents by their text. Values are not in that text, so all renders that take one path share a parse. */
export type ParseCache = Map<string, Parsed>;

/** Accounts for the time and memory of a parse, and gives about the number of nodes that it will make. */
export function spendParse(text: string): number {
  spend(text.length);
  const starts = /[\n,[\]{}]|[-:?"'] | [!&*|>]/g;
  let nodes = 0;
  for (; starts.test(text); nodes++) spend(STEPS_PER_PARSED_NODE);
  return nodes;
}

/** The parser quotes the text that it stopped at, which may have come from data. */
function withoutQuotation(message: string): string {
  const head = /^invalid YAML: .*?(?=: |\\| "[^"]*"|$)/s.exec(message)?.[0] ?? message;
  return head.replace(new RegExp(`${MARK}\\w*`, 'g'), '{{ … }}');
}

/** Advice for a YAML error at `site`, if a printed value is its likely cause. */
function hintAt(site: Site | undefined, slots: Slot[]): string | undefined {
  const slot = slots.find((each) => each.site === site);
  if (slot?.role === 'line') {
    return 'text of several lines belongs under "key: |", indented as far as its first line; print a list as "key: {{ list }}"';
  }
  return slot?.leads
    ? 'on a line of its own, a map or a list needs "| toyaml", and a string of YAML "| safe"'
    : undefined;
}

function parse(chunk: string, siteAt: (offset: number) => Site, slots: Slot[]): Parsed {
  const { text, slots: count } = numbered(chunk);
  const nodes = spendParse(text);
  let site: Site | undefined;
  try {
    const documents = parseYaml(text, (offset) => {
      site = siteAt(offset);
      return locate(site);
    });
    return { documents, slots: count, nodes };
  } catch (error) {
    if (!(error instanceof NylError)) throw error;
    throw new NylError(withoutQuotation(error.message), {
      location: error.location,
      hint: hintAt(site, slots) ?? error.hint,
    });
  }
}

/** The documents that a template printed, empty ones included. */
export function readOutput(output: Output, cache: ParseCache = new Map()): YamlDocument[] {
  const skeleton = new Skeleton(piecesOf(output));
  const fallback = here();
  // A directive belongs to the document after it, so text that has one stays whole.
  const chunks = /^%(YAML|TAG) /m.test(skeleton.text) ? [skeleton.text] : skeleton.text.split(/(?<=\n)(?=---[ \n])/);
  let [offset, slot] = [0, 0];
  return chunks.flatMap((chunk) => {
    const start = offset;
    const siteAt = (within: number) => skeleton.siteAt(start + within) ?? fallback;
    const { documents, slots, nodes } = memo(cache, chunk, () => parse(chunk, siteAt, skeleton.slots));
    spend(nodes * 2 + 50);
    const insertion = new Insertion(skeleton.slots.slice(slot, slot + slots), (within) => locate(siteAt(within)));
    offset += chunk.length;
    slot += slots;
    return documents.map((document) => toDocument(document, insertion));
  });
}
