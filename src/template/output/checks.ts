import type { Scalar } from 'yaml';
import type { NylError } from '../../model/errors.js';
import { errorAt } from '../syntax/site.js';
import { textOf } from './markup.js';
import type { Slot } from './skeleton.js';

// These refuse a value that plain Jinja2 would have turned into structure, and that here would be one wrong string.

const AS_SOURCE = 'if it is YAML, add "| fromyaml" or "| safe"';

export const QUOTES: Partial<Record<Scalar.Type, string>> = { PLAIN: '', QUOTE_DOUBLE: '"', QUOTE_SINGLE: "'" };

function checkSeparator({ site }: Slot, separator: string, { type = 'PLAIN' }: Scalar.Parsed, inFlow: boolean): void {
  const quote = QUOTES[type];
  const inFlowList = inFlow && separator.includes(',') && quote !== undefined && separator.includes(quote);
  if (!inFlowList && !(type === 'PLAIN' && /\n *- /.test(separator))) return;
  const hint = 'print the list itself, as in "key: {{ list }}"; if one string is meant, add "| quote"';
  throw errorAt(site, '"join" makes one string, not the items of a list', hint);
}

export function besideText({ site }: Slot): NylError {
  return errorAt(site, 'this YAML stands beside other text', 'put it on a line of its own, or use "| tojson"');
}

/** For a value that shares an unquoted scalar with other text. */
function checkAmongText(slot: Slot, inFlow: boolean): void {
  const { site, role, value, leads, spelling } = slot;
  if (role === 'yaml' && (value instanceof Map || Array.isArray(value))) throw besideText(slot);
  if (typeof value !== 'string' || spelling !== undefined) return;
  if (leads && /^ +$/.test(value)) {
    throw errorAt(site, 'spaces that come from data cannot indent a line', 'add "| safe", or use "| indent"');
  }
  if (inFlow && value.trim() === ',') {
    throw errorAt(
      site,
      'a comma that comes from data cannot separate items',
      'add "| safe", or put the text in quotes',
    );
  }
}

export function checkPlace(slot: Slot, node: Scalar.Parsed, alone: boolean, inFlow: boolean): void {
  if (slot.role === 'line' && !isBlock(node)) {
    const hint = `to keep it as text, drop the "indent" or put it under "key: |"; ${AS_SOURCE}`;
    throw errorAt(slot.site, 'an indented text of several lines stands outside a block scalar', hint);
  }
  if (slot.separator !== undefined) checkSeparator(slot, slot.separator, node, inFlow);
  if (node.type === 'PLAIN' && !alone) checkAmongText(slot, inFlow);
}

/** A value at the start of a line continues the unquoted text above it, which is seldom meant if it looks like YAML. */
export function checkContinuation(slot: Slot): void {
  if (!/^$|^- |:\s|\n/.test(textOf(slot))) return;
  throw errorAt(slot.site, 'this string would become part of the value on the line above', AS_SOURCE);
}

/** In plain Jinja2 a wrong `indent` would move keys to another parent. */
export function checkAlignment({ indent, margin, spelling, site }: Slot): void {
  if (indent === undefined || indent === margin.length || (indent < margin.length && !spelling?.includes('\n'))) return;
  const hint = `"indent" leaves the first line where it is: start the tag in column ${indent + 1}, or use "nindent"`;
  throw errorAt(site, `this YAML starts after ${margin.length} characters, but is indented by ${indent}`, hint);
}

export function isBlock({ type }: Scalar.Parsed): boolean {
  return type === 'BLOCK_LITERAL' || type === 'BLOCK_FOLDED';
}
