import { join } from 'node:path';
import { formatError } from '../../src/model/errors.js';
import { fromJson, toJson } from '../../src/model/value.js';
import { createSession } from '../../src/system/session.js';
import { Templates } from '../../src/template/templates.js';
import { writeTree } from '../support/files.js';

const emptyRoot = writeTree();

export function templateFile(text, files?) {
  const root = files ? writeTree(files) : emptyRoot;
  return { root, path: join(root, 'main.yaml'), text };
}

export const newTemplates = (session = createSession()) => new Templates(session);

/** Plain objects become maps; functions and values that are already `Value`s stay. */
export function contextOf(context) {
  const convert = (value) => (value?.constructor === Object || Array.isArray(value) ? fromJson(value) : value);
  return Object.fromEntries(Object.entries(context).map(([name, value]) => [name, convert(value)]));
}

export const renderText = (text, context = {}, files?) =>
  newTemplates().renderText(templateFile(text, files), contextOf(context));

export const renderDocuments = (text, context = {}, files?) =>
  newTemplates().render(templateFile(text, files), contextOf(context));

/** The one document of a template, as JSON data. */
export function render(text, context = {}, files?) {
  const documents = renderDocuments(text, context, files);
  if (documents.length !== 1) throw new Error(`expected one document, found ${documents.length}`);
  return toJson(documents[0].value);
}

/** The error of a template that must fail, with the text that a user would see as `shown`. */
export function failure(text, context = {}, files?) {
  try {
    renderDocuments(text, context, files);
  } catch (error) {
    if (error.name !== 'NylError') throw error;
    return Object.assign(error, { shown: formatError(error) });
  }
  throw new Error('the template rendered');
}
