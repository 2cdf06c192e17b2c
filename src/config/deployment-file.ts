import { validateDeploymentManifest } from '../generated/deployment.js';
import { NylError } from '../model/errors.js';
import { mapAt } from '../model/value.js';
import { readYaml, type YamlDocument } from '../model/yaml/read.js';
import { readText } from '../system/files.js';
import type { EntryPoint } from './entry-point.js';
import { readKind } from './kinds.js';

export interface DeploymentFile {
  document: YamlDocument;
  name: string | undefined;
  environments: string[];
  /** The later documents, on their own line numbers. */
  template: string | undefined;
}

/** Where the first document ends: at the first marker that has content before it. */
function firstDocumentEnd(text: string): number {
  const content = /^(?!%|(?:---|\.\.\.)?[ \t]*(?:#.*)?$).*/m.exec(text);
  if (!content) return text.length;
  const marker = /^(?:---|\.\.\.)(?=\s|$)/gm;
  marker.lastIndex = content.index + content[0].length;
  return marker.exec(text)?.index ?? text.length;
}

function readHead(head: string, path: string): YamlDocument | undefined {
  try {
    return readYaml(head, path)[0];
  } catch (error) {
    if (error instanceof NylError && /\{[{%#]/.test(error.location?.excerpt ?? '')) {
      error.hint = 'the first document is never templated; put template text after a "---" line';
    }
    throw error;
  }
}

export function readDeploymentFile(path: string): DeploymentFile {
  const text = readText(path).replace(/\r\n?/g, '\n');
  const head = text.slice(0, firstDocumentEnd(text));
  const document = readHead(head, path);
  if (!document || (document.value instanceof Map && document.value.get('kind') === 'Application')) {
    throw new NylError('the first document must be the Deployment', {
      location: document?.locate(['kind']) ?? { file: path },
      hint: 'start the file with "apiVersion: nyl/v1" and "kind: Deployment"',
    });
  }
  return {
    document,
    name: readKind(document, validateDeploymentManifest).metadata?.name,
    environments: [...mapAt(mapAt(document.value, 'spec'), 'environments').keys()],
    template: head === text ? undefined : head.replace(/[^\n]+/g, '') + text.slice(head.length),
  };
}

/** The environments that an entry point defines. */
export function environmentsOf(entryPoint: EntryPoint): string[] {
  return entryPoint.kind === 'deployment' ? readDeploymentFile(entryPoint.path).environments : [];
}
