const TOKEN = /\}\}|\/\*|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`|'(?:\\.[^'\n]{0,8}|[^'\n]{1,2})'/g;

/** A run of code inside an action of a Go template. */
export interface Stretch {
  offset: number;
  code: string;
  /** What ends it: a string, a character, the start of a comment, `}}`, or nothing at the end of the file. */
  token: string;
}

/** All that stands between `{{` and `}}`, less the comments. */
export function* stretchesOf(template: string): Generator<Stretch> {
  for (let offset = template.indexOf('{{'); offset >= 0; offset = template.indexOf('{{', offset)) {
    for (let token = ''; token !== '}}'; ) {
      TOKEN.lastIndex = offset;
      const match = TOKEN.exec(template);
      token = match?.[0] ?? '';
      const next = token === '/*' ? template.indexOf('*/', TOKEN.lastIndex) : TOKEN.lastIndex;
      if (!match || next < 0) return yield { offset, code: template.slice(offset), token: '' };
      yield { offset, code: template.slice(offset, match.index), token };
      offset = next;
    }
  }
}

/** Matches a call of one of the functions that the pattern `names` matches. */
export function callOf(names: string, flags?: string): RegExp {
  return new RegExp(String.raw`(?<![\w.$])(?:${names})(?!\w)`, flags);
}
