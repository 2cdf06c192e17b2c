import type { Command } from 'commander';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;
export type Shell = (typeof SHELLS)[number];

/** What may follow a place such as `nyl images push`, or `nyl diff -o`. */
type Table = [place: string, words: string[]][];

function tableOf(command: Command, place: string): Table {
  const flags = [...command.options.flatMap(({ long }) => long ?? []), '--help'];
  const choices = command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? []);
  const flagChoices = command.options.flatMap(({ short, long, argChoices }) =>
    [short, long].flatMap((flag): Table => (flag && argChoices ? [[`${place} ${flag}`, argChoices]] : [])),
  );
  return [
    [place, [...command.commands.map((sub) => sub.name()), ...choices, ...flags]],
    ...flagChoices,
    ...command.commands.flatMap((sub) => tableOf(sub, `${place} ${sub.name()}`)),
  ];
}

// Each script walks the words so far to find its place, and leaves anything else to the shell's file completion.

const posixLookup = (table: Table) => `_nyl_after() {
  case $1 in
${table.map(([place, words]) => `    '${place}') echo ' ${words.join(' ')}' ;;`).join('\n')}
    *) return 1 ;;
  esac
}
_nyl_words() {
  local place=nyl word=
  for word in "$@"; do
    [[ $word != -* ]] && _nyl_after "$place $word" >/dev/null && place="$place $word"
  done
  _nyl_after "$place $word" || _nyl_after "$place"
}`;

const SCRIPTS: Record<Shell, (table: Table) => string> = {
  bash: (table) => `${posixLookup(table)}
_nyl() {
  local current=\${COMP_WORDS[COMP_CWORD]} word
  COMPREPLY=()
  for word in $(_nyl_words "\${COMP_WORDS[@]:1:COMP_CWORD-1}"); do
    [[ $word == "$current"* && ($word != -* || $current == -*) ]] && COMPREPLY+=("$word")
  done
  return 0
}
complete -o default -F _nyl nyl
`,
  zsh: (table) => `#compdef nyl
${posixLookup(table)}
_nyl() {
  local -a found=($(_nyl_words "\${(@)words[2,CURRENT-1]}"))
  [[ $PREFIX == -* ]] || found=(\${found:#-*})
  compadd -a found || _files
}
if [[ $funcstack[1] == _nyl ]]; then _nyl "$@"; else compdef _nyl nyl; fi
`,
  fish: (table) => `function __nyl_after
  switch $argv[1]
${table.map(([place, words]) => `    case '${place}'; printf '%s\\n' ${words.join(' ')}`).join('\n')}
    case '*'; return 1
  end
end
function __nyl_words
  set -l place nyl
  set -l words (commandline -opc)
  for word in $words[2..]
    not string match -q -- '-*' $word; and __nyl_after "$place $word" >/dev/null; and set place "$place $word"
  end
  __nyl_after "$place $words[-1]"; or __nyl_after $place
end
complete -c nyl -a '(__nyl_words)'
`,
};

export function completionScript(program: Command, shell: Shell): string {
  return SCRIPTS[shell](tableOf(program, program.name()));
}
