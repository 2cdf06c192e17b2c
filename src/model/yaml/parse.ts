import { Composer, type CST, type Document, Lexer, Parser, type YAMLError } from 'yaml';
import { type Location, NylError } from '../errors.js';
import { mayLoseSpaces, restoreSpaces } from './block-scalar.js';

export const MAX_NESTING = 200;
/** Scalars, signs and runs of spaces. A line of `key: value` has eight. */
export const MAX_TOKENS = 3_000_000;
/** The parser keeps some 300 bytes for each until its document ends, so one document may have only this share. */
const DOCUMENT_SHARE = 1 / 3;
/** What a map or a list adds to that count. */
const COLLECTION_TOKENS = 3;

/**
 * Options with which the library leaves every scalar as text, whatever its tag. They also turn off its check for
 * duplicate keys, which takes quadratic time.
 */
export const AS_TEXT = { schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false } as const;
/** For text that may be broken, of which as much as possible should be read. */
export const BEST_EFFORT = { ...AS_TEXT, merge: true, logLevel: 'silent' } as const;

export type Locate = (offset: number) => Location;

const HINTS: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'indent with spaces',
  BAD_INDENT: 'line this up with the entries beside it',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and put a value that holds ": " in quotes',
  MULTILINE_IMPLICIT_KEY: 'check the indentation, and that each key is followed by ": "',
  BAD_DQ_ESCAPE: 'use single quotes, or double the backslash',
};

export function tooDeep(location: Location): NylError {
  return new NylError(`YAML is nested more than ${MAX_NESTING} levels deep`, { location, hint: 'flatten it' });
}

/** Stops at a limit or at stray text, before the rest has taken any memory. */
function* tokensOf(text: string, locate: Locate, maxTokens: number): Generator<CST.Token> {
  const parser = new Parser();
  let [inFile, inDocument, lastCollection] = [0, 0, -1];
  const tooMany = (subject: string, limit: number, hint: string) =>
    new NylError(`this ${subject} has more than ${limit.toLocaleString('en')} words and signs`, {
      location: locate(parser.offset),
      hint,
    });
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
      if (token.type !== 'document') continue;
      // The composer is done with it, but would hold it until the next one is whole.
      token.value = undefined;
      inDocument = 0;
    }
    // The document and a scalar are on the stack too.
    if (parser.stack.length > MAX_NESTING + 2) throw tooDeep(locate(parser.offset));
    const top = parser.stack.at(-1);
    if (top && 'items' in top && top.offset > lastCollection) {
      lastCollection = top.offset;
      inDocument += COLLECTION_TOKENS;
    }
    if (++inFile > maxTokens) throw tooMany('YAML', maxTokens, 'split it into several files');
    if (++inDocument > maxTokens * DOCUMENT_SHARE) {
      throw tooMany('YAML document', maxTokens * DOCUMENT_SHARE, 'split it into several documents or files');
    }
  }
  yield* parser.end();
}

/** The library would keep an exception for every fault, and a file can have millions. */
function strictComposer(text: string, locate: Locate, keepSourceTokens: boolean) {
  const composer = new Composer({ ...AS_TEXT, keepSourceTokens });
  let first: NylError | undefined;
  const fail = (offset: number, code: YAMLError['code'], message: string): never => {
    const end = text.indexOf('\n', offset);
    const line = text.slice(text.lastIndexOf('\n', offset) + 1, end < 0 ? undefined : end);
    const hint = line.includes('\u00a0')
      ? 'replace the no-break space here with an ordinary one'
      : (HINTS[code] ?? 'mend the YAML at or just before this place');
    // Each collection around the fault catches it and reports it again.
    first ??= new NylError(`invalid YAML: ${message}`, { code: 'invalid-yaml', location: locate(offset), hint });
    throw first;
  };
  const onError = (at: number | number[] | { offset: number }, code: YAMLError['code'], text: string, warns = false) =>
    warns || fail(typeof at === 'number' ? at : Array.isArray(at) ? (at[0] as number) : at.offset, code, text);
  return { composer: Object.assign(composer, { onError }) as unknown as Composer, fail };
}

/** Each document as soon as it is parsed, so that the caller need not hold them all. */
export function* eachDocument(text: string, locate: Locate, maxTokens = MAX_TOKENS): Generator<Document.Parsed> {
  const needsMending = mayLoseSpaces(text);
  const { composer, fail } = strictComposer(text, locate, needsMending);
  const check = ({ errors: [error] }: { errors: YAMLError[] }) =>
    error && fail(error.pos[0], error.code, error.message);
  for (const document of composer.compose(tokensOf(text, locate, maxTokens))) {
    check(document);
    if (needsMending) restoreSpaces(document, text);
    yield document;
  }
  check(composer.streamInfo());
}

export const parseYaml = (text: string, locate: Locate, maxTokens = MAX_TOKENS) => [
  ...eachDocument(text, locate, maxTokens),
];
