import { describe, expect, test } from 'vitest';
import { readCases } from '../support/files.js';
import { renderText } from './support.js';

describe.each(['jinja.json', 'jinja-more.json'])('%s', (file) => {
  test.each(readCases(file))('$name', ({ template, context, files, expected, error }) => {
    const render = () => renderText(template, context, files);
    if (error) expect(render).toThrow(expect.objectContaining({ name: 'NylError', location: expect.anything() }));
    else expect(render()).toBe(expected);
  });
});
