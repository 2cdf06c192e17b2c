// The Go templates that answer the calls which rewrite.ts redirects.
import type { ServerAnswers } from '../../model/chart.js';
import { sha256 } from '../../model/digest.js';
import { CHECKSUM, CONSTANTS, MARK, movesClock, type Pinning, TPL_SITE } from './constants.js';
import { ACTION, anyNameOf, COMMENT, type Rule, SITE, TIME_LAYOUT } from './rewrite.js';

const NEUTRAL_LENGTH = 8;
const MAX_CALLS_IN_ACTION = 50;

const quote = (text: string) => JSON.stringify(text);

/** One action for each line. */
const actions = (code: string) =>
  code
    .trim()
    .split('\n')
    .map((line) => `{{- ${line.trim()} -}}`)
    .join('\n');

const pem = (label: string, body: string) =>
  `(printf "-----BEGIN ${label}-----\\n${MARK}%s%s\\n-----END ${label}-----\\n" $set.id ${body})`;
const hashOf = (password: string) => `(printf "$2a$10$${MARK}%s%x." $set.id ${password})`;
const isHash = (text: string) => `(regexMatch "^[A-Za-z0-9+/=]{40,}$" ${text})`;
const isTime = (value: string) => `(has (typeOf ${value}) (list "time.Time" "*time.Time" "int64" "int" "int32"))`;

/** The date functions take the current time in place of an argument that is no time. */
const timeOr = (value: string) => `(ternary ${value} (toDate "${TIME_LAYOUT}" $clock.time) ${isTime(value)})`;

/** A certificate holds the digest of what it is made from, and then the user's own CA if that signs it. */
const CERTIFICATE = `
  $key := ternary (last $args) "${MARK}" (hasSuffix "WithKey" $name)
  $names := list
  $days := $b
  $signer := ""
  if not (hasPrefix "genCA" $name)
    $names = concat (default list $b) (default list (index $args 2)) | sortAlpha
    $days = index $args 3
  end
  if hasPrefix "genSigned" $name
    $signer = (index $args 4).Cert
  end
  $given := ternary "" $key (contains "${MARK}" $key)
  $input := regexReplaceAll "${MARK}." (toJson (list $a $names $days $signer $given)) "" | sha256sum
  $ca := ternary "" (b64enc $signer) (contains "${MARK}" $signer)
  $made := ternary $key ${pem('PRIVATE KEY', '""')} (hasSuffix "WithKey" $name)
  dict "Cert" ${pem('CERTIFICATE', '(print $input $ca)')} "Key" $made | toJson`;

function bodies({ neutral }: Pinning): Record<string, string> {
  const length = neutral ? String(NEUTRAL_LENGTH) : '$a';
  const repeated = (unit: string) =>
    `repeat (max 0 ${length} | int) $set.${neutral ? 'letters' : unit} | trunc ${length}`;
  return {
    'randAlphaNum randAscii': repeated('alphanumeric'),
    randAlpha: repeated('letters'),
    randNumeric: `repeat ${length} $set.digit`,
    randBytes: `${repeated('alphanumeric')} | b64enc`,
    randInt: neutral ? '1' : 'ternary $a (sub $b 1) (eq $set.id "a")',
    uuidv4: 'replace "x" $set.digit "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"',
    shuffle: 'print $set.id $a | sha256sum | repeat (div (len $a) 64 | add1 | int) | trunc (len $a)',
    bcrypt: hashOf('$a'),
    htpasswd: `print $a ":" ${hashOf('$b')}`,
    encryptAES: 'ternary (list $set.id $a $b | toJson | sha256sum) "" (ne $b "")',
    genPrivateKey: pem('PRIVATE KEY', '""'),
    'genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey': CERTIFICATE,
    buildCustomCert: 'dict "Cert" (b64dec $a) "Key" (b64dec $b) | toJson',
    now: '$clock.time',
    date: `date $a ${timeOr('$b')}`,
    'dateInZone date_in_zone': `dateInZone $a ${timeOr('$b')} (last $args)`,
    htmlDate: `htmlDate ${timeOr('$a')}`,
    htmlDateInZone: `htmlDateInZone ${timeOr('$a')} $b`,
    ago: '$clock.age',
    durationRound: 'ternary $clock.age (durationRound $a) (typeIs "time.Time" $a)',
    sha256sum: `ternary "${CHECKSUM}" (sha256sum $a) (regexMatch "(?m)^(kind|data|stringData):" $a)`,
    trunc: `ternary $b (trunc $a $b) ${isHash('$b')}`,
    substr: `ternary (last $args) (substr $a $b (last $args)) ${isHash('(last $args)')}`,
    keys: `
      $keys := list
      range $args
        $keys = concat $keys (keys . | sortAlpha)
      end
      toJson (default list $keys)`,
    values: `
      $values := list
      range $a
        $values = append $values .
      end
      toJson $values`,
    tpl: `
      if ne (len $args) 2
        fail "wrong number of args for tpl"
      end
      tpl (include "nyl.rewrite" $a) $b`,
  };
}

/** A name that is looked up may be made from a secret, so the copy holds only digests. */
function serverBodies({ absent, apiVersions }: ServerAnswers): Record<string, string> {
  const digests = absent.map((args) => quote(sha256(JSON.stringify(args))));
  return {
    lookup: `
      if not (has (toJson $args | sha256sum) (list ${digests.join(' ')}))
        fail "only the server knows"
      end
      "{}"`,
    // Helm lists its built-in APIs, and then the given ones. This says how many entries the caller must cut off.
    APIVersions: `
      $builtIn := sub (len $a) ${apiVersions.length}
      if ne (slice $a $builtIn | join " " | sha256sum) ${quote(sha256(apiVersions.join(' ')))}
        fail "these are not the given APIs"
      end
      $builtIn`,
  };
}

function ruleCode({ names, pattern, replacement }: Rule): string {
  // Go would read `$1x` as the name of a group.
  const text = replacement.replace(SITE, String(TPL_SITE)).replace(/\$(\d)/g, (_, group) => `\${${group}}`);
  return `
    range until (len (regexFindAll ${quote(String.raw`\b(?:${names})\b`)} $code ${MAX_CALLS_IN_ACTION}))
      $code = regexReplaceAll ${quote(pattern)} $code ${quote(text)}
    end`;
}

function rewriteCode(rules: readonly Rule[]): string {
  const anyName = quote(anyNameOf(rules));
  return `
    define "nyl.rewrite"
      if not (and (contains "{{" .) (regexMatch ${anyName} .))
        .
      else
        $texts := regexSplit ${quote(ACTION)} . -1
        range $index, $code := regexFindAll ${quote(ACTION)} . -1
          if and (regexMatch ${anyName} $code) (not (regexMatch ${quote(COMMENT)} $code))${rules.map(ruleCode).join('')}
          end
          print (index $texts $index) $code
        end
        last $texts
      end
    end`;
}

function setCode(isMoved: string): string {
  const [first, second] = CONSTANTS.map((set) => `(dict ${Object.entries(set).flat().map(quote).join(' ')})`);
  return `ternary ${second} ${first} ${isMoved}`;
}

/** The text of a template file that defines all that the rewritten templates call. */
export function pinnedFunctions(rules: readonly Rule[], pinning: Pinning, answers?: ServerAnswers): string {
  const { moved } = pinning;
  const redirected = rules.filter(({ replacement }) => replacement.includes(SITE));
  const isCalled = new RegExp(`^(?:${redirected.map(({ names }) => names).join('|')})( |$)`);
  const cases = Object.entries({ ...bodies(pinning), ...(answers && serverBodies(answers)) })
    .filter(([names]) => isCalled.test(names))
    .map(([names, body]) => `if eq $name ${names.split(' ').map(quote).join(' ')}\n${body.trim()}\nend`);
  return actions(`
    define "nyl.call"
      $name := first .
      $args := rest (rest .)
      $a := first $args
      $b := first (default list (rest $args))
      $set := ${setCode(typeof moved === 'number' ? `(eq (index . 1) ${moved})` : String(moved === 'all'))}
      $clock := ${setCode(String(movesClock(pinning)))}
      ${cases.join('\n')}
    end${rewriteCode(rules)}`);
}
