import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { extract } from 'tar';
import { writeFiles } from './tools.js';

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** The four objects of a web service. `value(name)` is how a template language prints a value. */
const service = (value) => `---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ${value('name')}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${value('name')}
data:
  greeting: ${value('greeting')}
---
apiVersion: v1
kind: Service
metadata:
  name: ${value('name')}
spec:
  clusterIP: None
  selector:
    app: ${value('name')}
  ports:
    - port: 80
      targetPort: ${value('port')}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${value('name')}
spec:
  replicas: ${value('replicas')}
  selector:
    matchLabels:
      app: ${value('name')}
  template:
    metadata:
      labels:
        app: ${value('name')}
    spec:
      serviceAccountName: ${value('name')}
      containers:
        - name: web
          image: ${value('image')}
          ports:
            - containerPort: ${value('port')}
          envFrom:
            - configMapRef:
                name: ${value('name')}
`;

export const serviceValues = (index) => ({
  name: `web-${index}`,
  greeting: `hello from number ${index}`,
  image: `example.com/web:1.${index}`,
  port: 8000 + (index % 100),
  replicas: 1 + (index % 3),
});

const chartFile = (name) => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`;
const goLoop = `{{- range .Values.services }}\n${service((name) => `{{ .${name} }}`)}{{- end }}\n`;

/** A package and a chart for one service, and another of each that loops over `services`. Returns their paths. */
export function writeServices(dir) {
  writeFiles(dir, {
    'package/service.yaml': service((name) => `{{ Values.${name} }}`),
    'loop-package/services.yaml': `{% for each in Values.services %}\n${service((name) => `{{ each.${name} }}`)}{% endfor %}\n`,
    'chart/Chart.yaml': chartFile('service'),
    'chart/templates/service.yaml': service((name) => `{{ .Values.${name} }}`),
    'loop-chart/Chart.yaml': chartFile('services'),
    'loop-chart/templates/services.yaml': goLoop,
  });
  return { chart: join(dir, 'chart'), loopChart: join(dir, 'loop-chart') };
}

const property = (index) => `            field${index}:
              description: |-
                Field number ${index} of the specification. Its description runs
                over a few lines, as those of real definitions do.
              type: string
`;

const crd = (name, fields) => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.${name}.example.com
spec:
  group: ${name}.example.com
  scope: Namespaced
  names:
    kind: Thing
    plural: things
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
${times(fields, property).join('')}`;

/** Charts in the proportions of popular ones: about a dozen objects each, and three with megabytes of CRDs. */
export function writeCharts(dir) {
  for (const [index, name] of times(28, (index) => `chart-${index}`).entries()) {
    const services = times(3, (each) => serviceValues(index * 3 + each));
    writeFiles(join(dir, name), {
      'Chart.yaml': chartFile(name),
      'values.yaml': JSON.stringify({ services }),
      'templates/services.yaml': goLoop,
      ...(index % 9 === 8 && { 'templates/crd.yaml': crd(name, 9000) }),
    });
  }
  return dir;
}

/** A release for each chart folder or `.tgz` in `dir`. `home` gets each of them as a folder. */
export function releasesIn(dir, home) {
  const isChart = (entry) => entry.endsWith('.tgz') || existsSync(join(dir, entry, 'Chart.yaml'));
  // Harbor makes new certificates each time, whatever its values, so no two outputs agree.
  const entries = readdirSync(dir).filter((entry) => isChart(entry) && !entry.startsWith('harbor'));
  if (entries.length === 0) throw new Error(`there are no charts in ${dir}`);
  mkdirSync(home, { recursive: true });
  return entries.sort().map((entry) => {
    const chart = resolve(dir, entry);
    const name = entry.replace(/(-v?\d+\.\d.*)?\.tgz$/, '');
    if (statSync(chart).isDirectory()) symlinkSync(chart, join(home, name));
    else {
      mkdirSync(join(home, name));
      extract({ file: chart, cwd: join(home, name), strip: 1, sync: true });
    }
    const valuesFile = join(dir, `${name}.values.json`);
    const values = existsSync(valuesFile) ? JSON.parse(readFileSync(valuesFile, 'utf8')) : {};
    return { name, namespace: name, chart, values };
  });
}
