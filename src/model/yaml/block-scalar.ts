// In a block scalar that states its indentation, as `|2` does, the spaces past that column are text even on a line with
// nothing else. The `yaml` library loses such lines at the end of the scalar.
import { CST, type Document, visit } from 'yaml';

const STATED_INDENT = /[|>][-+]?([1-9])[-+]?(?!\S)/;
const BLANK_LINES = /(?: *\n)*(?: +$)?/y;

/** The value of a block scalar in a collection at the column `parent`. `lines` includes the blank ones at its end. */
export function blockScalarText(header: string, parent: number, lines: string, onError?: () => never): string {
  const read = (source: string) => {
    const props = [{ type: 'block-scalar-header' as const, offset: 0, indent: 0, source: header }];
    return CST.resolveAsScalar({ type: 'block-scalar', offset: 0, indent: parent, props, source }, true, onError).value;
  };
  const stated = STATED_INDENT.exec(header)?.[1];
  if (!stated) return read(lines);
  // A NUL, which YAML does not allow, keeps each such line from looking empty.
  const onlySpaces = new RegExp(`(?<=^|\\n) {${parent + Number(stated) + 1},}(?=\\n|$)`, 'g');
  return read(lines.replace(onlySpaces, '$&\0')).replace(/(?<= )\0(?=\n|$)/g, '');
}

export const mayLoseSpaces = (text: string) => STATED_INDENT.test(text) && /\n +(?:\n|$)/.test(text);

/** Reads such scalars again. `document` must have been composed from `text` with `keepSourceTokens`. */
export function restoreSpaces(document: Document.Parsed, text: string): void {
  visit(document, {
    Scalar(_, node) {
      const token = node.srcToken;
      if (token?.type !== 'block-scalar') return;
      const [header] = token.props as CST.SourceToken[];
      if (!header || !STATED_INDENT.test(header.source)) return;
      const start = text.indexOf('\n', token.offset) + 1 || text.length;
      BLANK_LINES.lastIndex = start + token.source.length;
      const lines = token.source + (BLANK_LINES.exec(text)?.[0] ?? '');
      node.value = node.source = blockScalarText(header.source, token.indent, lines);
    },
  });
}
