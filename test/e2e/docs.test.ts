import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fastGlob from 'fast-glob';
import { describe, expect, test } from 'vitest';
import { root } from '../../bin/dev/paths.js';
import { createProgram } from '../../src/cli/program.js';
import { nylKindOf, readKind } from '../../src/config/kinds.js';
import { validateApplicationManifest } from '../../src/generated/application.js';
import { validateDeploymentManifest } from '../../src/generated/deployment.js';
import { validateHelmChartManifest } from '../../src/generated/helm-chart.js';
import { validatePackageMetadataManifest } from '../../src/generated/package-metadata.js';
import { validatePackageManifest } from '../../src/generated/package-resource.js';
import { STUB } from '../../src/model/value.js';
import { createSession } from '../../src/system/session.js';
import { Templates } from '../../src/template/templates.js';
import { nyl } from '../support/cli.js';
import { writeTree } from '../support/files.js';

const VALIDATORS = {
  Application: validateApplicationManifest,
  Deployment: validateDeploymentManifest,
  HelmChart: validateHelmChartManifest,
  Package: validatePackageManifest,
  PackageMetadata: validatePackageMetadataManifest,
};

const pages = fastGlob.sync(['README.md', 'docs/*.md'], { cwd: root }).sort();
const read = (page) => readFileSync(join(root, page), 'utf8');
const blocks = (page, language) =>
  [...read(page).matchAll(/^```(\w*)\n([\s\S]*?)^```/gm)]
    .filter(([, name]) => language.test(name))
    .map(([, , text]) => text);
const commandsBelow = (command) => command.commands.flatMap((sub) => [sub, ...commandsBelow(sub)]);

describe.each(pages)('%s', (page) => {
  test('links lead somewhere', () => {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
    const isBroken = ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(root, target))) return true;
      const slug = (heading) =>
        heading
          .toLowerCase()
          .replace(/^#+ |[^\w -]/g, '')
          .replaceAll(' ', '-');
      return (
        anchor !== undefined &&
        !read(target)
          .match(/^#+ .*/gm)
          .map(slug)
          .includes(anchor)
      );
    };
    expect(links.filter(isBroken).map(([link]) => link)).toEqual([]);
  });

  test('commands use flags that exist', () => {
    const uses = [...read(page).matchAll(/(?:^|\$ |`|run: |^ +)nyl ([a-z][^`\n|>#]*)/gm)].map(([, line]) =>
      line.split(' -- ')[0].split(' '),
    );
    const unknown = uses.flatMap((words) => {
      const top = createProgram().commands.find((command) => command.name() === words[0]);
      const flags = (top ? [top, ...commandsBelow(top)] : []).flatMap(({ options }) =>
        options.flatMap(({ long, short }) => [long, short]),
      );
      return top
        ? words.filter((word) => /^--?[a-z]/.test(word) && ![...flags, '--help'].includes(word.split('=')[0]))
        : [];
    });
    expect(unknown).toEqual([]);
  });

  test('examples of nyl kinds render, and fit their schemas', () => {
    const context = { Values: STUB, Secrets: STUB, Environment: STUB, Application: STUB };
    for (const text of blocks(page, /yaml/).filter((block) => /^apiVersion: \S*nyl\/v1/m.test(block))) {
      for (const document of new Templates(createSession()).render({ root, path: join(root, page), text }, context)) {
        expect(() => readKind(document, VALIDATORS[nylKindOf(document)]), text).not.toThrow();
      }
    }
  });
});

// A YAML block that starts with "# path" is a file, and a console block after it shows a run on those files.
const fileBlocks = (page) =>
  blocks(page, /yaml/).flatMap(
    (text) =>
      /^# (\S+\.yaml)\n/
        .exec(text)
        ?.slice(1)
        .map((path) => [path, text]) ?? [],
  );

test.each(pages.filter((page) => fileBlocks(page).some(([path]) => path === 'nyl-deployment.yaml')))(
  '%s runs as shown',
  async (page) => {
    const [, command, output] = /^\$ nyl (.*)\n([\s\S]*)/.exec(blocks(page, /console/)[0]);
    const { stdout, stderr } = await nyl(command.split(' '), { cwd: writeTree(Object.fromEntries(fileBlocks(page))) });
    expect(stdout + stderr).toBe(output);
  },
);

test('the command reference names every command, and the README every page', () => {
  for (const command of commandsBelow(createProgram()))
    expect(read('docs/commands.md')).toMatch(new RegExp(`\`nyl (\\w+ )?${command.name()}\\b`));
  for (const page of pages.filter((each) => each !== 'README.md')) expect(read('README.md')).toContain(`(${page})`);
});
