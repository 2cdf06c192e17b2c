import { parseSync, Visitor } from 'rolldown/utils';

function withNullSpreads(code, fileName) {
  const starts = [];
  const visitor = new Visitor({
    ObjectExpression({ properties: [first, second] }) {
      if (second && first.type === 'SpreadElement') starts.push(first.start);
    },
  });
  visitor.visit(parseSync(fileName, code).program);
  const cuts = [0, ...starts.sort((a, b) => a - b)];
  return cuts.map((start, index) => code.slice(start, cuts[index + 1])).join('...null,');
}

/**
 * Turns `{ ...a, b }` into `{ ...null, ...a, b }`, which means the same. For the first form, Node 20 makes a new hidden
 * class each time, and that slows all code that reads such objects. This runs last, since the minifier would undo it.
 */
export const sharedShapes = {
  name: 'shared-shapes',
  generateBundle(_, bundle) {
    for (const chunk of Object.values(bundle)) chunk.code = withNullSpreads(chunk.code, chunk.fileName);
  },
};
