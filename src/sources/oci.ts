import { NylError } from '../model/errors.js';
import { type Json, objectsAt, stringAt, valueAt } from '../model/json.js';
import { memo } from '../model/memo.js';
import { MAX_CHART_BYTES } from '../system/chart-files.js';
import { type Access, IDENTITY_TOKEN, type Keyring } from './access.js';
import { isExactVersion } from './chart-archive.js';
import { type Http, type HttpResponse, showUrl, statusError } from './http.js';
import type { Remote } from './references.js';
import type { ChartServer, Offer } from './remote-charts.js';
import { pickVersion } from './versions.js';

const MAX_ANSWER_BYTES = 16 * 2 ** 20;
const MAX_TAG_PAGES = 1000;
const MANIFEST_TYPE = 'application/vnd.oci.image.manifest.v1+json';
const CHART_LAYER_TYPES = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const NAME_HINT = '`repository` is the oci:// URL without the name of the chart, and `chart` is that name';

function readJson(response: HttpResponse): Json {
  if (response.status !== 200) throw statusError(response, NAME_HINT);
  try {
    return JSON.parse(response.body.toString());
  } catch {
    throw new NylError(`${showUrl(response.url)} did not answer as an OCI registry`, { hint: 'check the URL' });
  }
}

/** One chart in a registry, spoken to by the OCI distribution protocol. */
class OciChart {
  readonly #base: URL;
  readonly #name: string;
  #authorization: string | undefined;
  #versions: Promise<string[]> | undefined;

  constructor(
    readonly http: Http,
    readonly access: Access,
  ) {
    const { host, pathname } = new URL(access.url);
    const server = host === 'docker.io' ? 'registry-1.docker.io' : host;
    this.#name = pathname.slice(1);
    this.#base = new URL(`${access.plainHttp ? 'http' : 'https'}://${server}/v2/${this.#name}/`);
  }

  versions(): Promise<string[]> {
    this.#versions ??= this.#listVersions();
    return this.#versions;
  }

  async offer(wanted: string): Promise<Offer> {
    // An exact version needs no list of tags, which some accounts may not read.
    const direct = isExactVersion(wanted) ? await this.#manifest(wanted) : undefined;
    if (direct && direct.status !== 404) return this.#toOffer(wanted, direct);
    const version = pickVersion(await this.versions(), wanted, `chart ${this.access.url}`);
    return this.#toOffer(version, await this.#manifest(version));
  }

  #manifest(version: string): Promise<HttpResponse> {
    return this.#get(`manifests/${version.replaceAll('+', '_')}`, MAX_ANSWER_BYTES, { accept: MANIFEST_TYPE });
  }

  #toOffer(version: string, manifest: HttpResponse): Offer {
    const layers = objectsAt(readJson(manifest), 'layers');
    const layer = layers.find((each) => CHART_LAYER_TYPES.includes(stringAt(each, 'mediaType') ?? ''));
    const digest = /^sha256:([\da-f]{64})$/.exec(stringAt(layer, 'digest') ?? '')?.[1];
    if (!digest) throw new NylError(`${this.access.url}:${version} is not a Helm chart`, { hint: NAME_HINT });
    const download = async () => {
      const response = await this.#get(`blobs/sha256:${digest}`, MAX_CHART_BYTES);
      if (response.status !== 200) throw statusError(response, 'push the chart again');
      return response.body;
    };
    return { version, digest, download };
  }

  async #listVersions(): Promise<string[]> {
    const tags: Json[][] = [];
    let next: string | undefined = 'tags/list';
    while (next !== undefined) {
      if (tags.length === MAX_TAG_PAGES) {
        throw new NylError(`${this.access.url} lists tags without end`, { hint: 'give an exact version' });
      }
      const response = await this.#get(next, MAX_ANSWER_BYTES);
      if (response.status === 404) throw new NylError(`there is no chart ${this.access.url}`, { hint: NAME_HINT });
      tags.push([valueAt(readJson(response), 'tags') ?? []].flat());
      const link = /<([^>]+)>;\s*rel="?next/.exec(response.header('link') ?? '')?.[1];
      next = link && new URL(link, response.url).href;
    }
    // A tag cannot hold "+", so Helm writes it as "_".
    return tags.flatMap((page) => page.map((tag) => String(tag).replaceAll('_', '+'))).filter(isExactVersion);
  }

  async #get(path: string, maxBytes: number, headers?: Record<string, string>): Promise<HttpResponse> {
    const isHome = (url: URL) => url.origin === this.#base.origin;
    const authorize = async (url: URL) => ({
      access: this.access,
      authorization: isHome(url) ? this.#authorization : undefined,
    });
    const send = () => this.http.send({ url: new URL(path, this.#base), maxBytes, headers, authorize });
    const response = await send();
    if (response.status !== 401 || !isHome(response.url)) return response;
    const answer = await this.#answer(response.header('www-authenticate') ?? '');
    if (!answer) return response;
    this.#authorization = answer;
    return send();
  }

  async #answer(challenge: string): Promise<string | undefined> {
    const login = await this.access.credentials?.();
    const basic = login && this.http.basic(login);
    if (!/^bearer /i.test(challenge)) return basic;
    const parameter = (name: string) =>
      new RegExp(`\\b${name}\\s*=\\s*(?:"([^"]*)"|([^\\s,]*))`, 'i').exec(challenge)?.slice(1).join('') ?? '';
    const url = this.#tokenService(parameter('realm'));
    // A proxy in front of a registry may know the chart by another name.
    const fields = { service: parameter('service'), scope: parameter('scope') || `repository:${this.#name}:pull` };
    const refresh = login?.username === IDENTITY_TOKEN && { refresh_token: login.password };
    if (!refresh) for (const [name, value] of Object.entries(fields)) url.searchParams.set(name, value);
    const answer = readJson(
      await this.http.send({
        url,
        maxBytes: MAX_ANSWER_BYTES,
        ...(refresh && {
          form: new URLSearchParams({ ...fields, ...refresh, grant_type: 'refresh_token', client_id: 'nyl' }),
          headers: { 'content-type': 'application/x-www-form-urlencoded' },
        }),
        authorize: async ({ origin }) => ({
          access: this.access,
          authorization: origin === url.origin && !refresh ? basic : undefined,
        }),
      }),
    );
    const token = stringAt(answer, 'token') || stringAt(answer, 'access_token');
    return token && `Bearer ${token}`;
  }

  /** The registry names the service that checks its logins. It may not move them from TLS to plain text. */
  #tokenService(realm: string): URL {
    if (URL.canParse(realm) && ['https:', this.#base.protocol].includes(new URL(realm).protocol)) return new URL(realm);
    throw new NylError(`${this.#base.host} asks for a login at an address that is not HTTPS`, {
      hint: 'have the token realm of the registry corrected',
    });
  }
}

export class OciRegistries implements ChartServer {
  readonly #charts = new Map<string, OciChart>();

  constructor(
    readonly http: Http,
    readonly keyring: Keyring,
  ) {}

  versions(repository: Remote, chart: string): Promise<string[]> {
    return this.#chart(repository, chart).versions();
  }

  offer(repository: Remote, chart: string, wanted: string): Promise<Offer> {
    return this.#chart(repository, chart).offer(wanted);
  }

  #chart(repository: Remote, chart: string): OciChart {
    if (!/^[a-z\d][\w.-]*(\/[a-z\d][\w.-]*)*$/.test(chart)) {
      throw new NylError(`"${chart}" is not the name of a chart in a registry`, {
        hint: 'give the lower-case name alone, and its tag as `version`',
      });
    }
    const url = `${repository.url}/${chart}`;
    return memo(this.#charts, url, () => new OciChart(this.http, this.keyring.access({ ...repository, url })));
  }
}
