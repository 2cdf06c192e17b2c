// The parts of nunjucks 3.2.4 that the dialect builds on. The package publishes no types for them.

declare module 'nunjucks/src/parser.js' {
  type Token = import('./lexer.js').Token;
  type Node<K extends import('./nodes.js').Kind = import('./nodes.js').Kind> = import('./nodes.js').Node<K>;

  class Parser {
    constructor(tokens: { nextToken(): Token | null; tags: { VARIABLE_START: string; VARIABLE_END: string } });
    breakOnBlocks: string[] | null;
    nextToken(): Token;
    /** Null only between tags, at the end of the file. */
    peekToken(): Token;
    skip(type: Token['type']): boolean;
    skipValue(type: Token['type'], value: string): boolean;
    skipSymbol(name: string): boolean;
    fail(message: string, lineno?: number, colno?: number): never;
    advanceAfterBlockEnd(name?: string): Token;
    advanceAfterVariableEnd(): void;
    parseAsRoot(): Node<'Root'>;
    parseUntilBlocks(...tags: string[]): Node;
    parseStatement(): Node | null;
    parseIf(): Node<'If'>;
    parseExtends(): Node<'Extends'>;
    parseWithContext(): boolean | null;
    parseExpression(): Node;
    parseInlineIf(): Node;
    parseOr(): Node;
    parseNot(): Node;
    parseIn(): Node;
  }
  const parser: { Parser: typeof Parser };
  export default parser;
}

declare module 'nunjucks/src/compiler.js' {
  type Node<K extends import('./nodes.js').Kind = import('./nodes.js').Kind> = import('./nodes.js').Node<K>;

  class Compiler {
    /** Calls the method `compile<typename>`. */
    compile(node: Node): void;
    getCode(): string;
    compileIf(node: Node<'If'>): void;
    compileInlineIf(node: Node<'InlineIf'>): void;
    compileNot(node: Node<'Not'>): void;
    _compileExpression(node: Node): void;
    _compileChildren(node: { children: Node[] }): void;
    _emit(code: string): void;
    _tmpid(): string;
  }
  const compiler: { Compiler: typeof Compiler };
  export default compiler;
}

declare module 'nunjucks/src/runtime.js' {
  type Data = import('../runtime/data.js').Data;

  export interface Frame {
    /** Has no prototype. */
    variables: Record<string, Data>;
    parent: Frame | undefined;
    topLevel: boolean;
    lookup(name: string): Data | undefined;
    push(): Frame;
  }
  const runtime: { Frame: new () => Frame };
  export default runtime;
}

declare module 'nunjucks/src/environment.js' {
  type Frame = import('nunjucks/src/runtime.js').Frame;
  type Data = import('../runtime/data.js').Data;
  type Output = import('../runtime/data.js').Output;

  export type Block = (env: Environment, context: Context, frame: Frame) => Output;
  export interface Code {
    type: 'code';
    obj: object;
  }
  export interface Context {
    env: Environment;
    blocks: Record<string, Block[]>;
    addBlock(name: string, block: Block): void;
    setVariable(name: string, value: Data): void;
    addExport(name: string): void;
  }
  export interface Template {
    blocks: Record<string, Block>;
    render(variables: object, frame: Frame): Output;
    getExported(variables: object, frame: Frame, done: (error: null, exported: Record<string, Data>) => void): void;
  }
  export interface Environment {
    getTemplate(name: string, eagerCompile: true): Template;
  }
  const environment: {
    Environment: new (loader: { getSource(name: string): { src: Code; path: string } }) => Environment;
    Template: new (code: Code, env: Environment, path: string, eagerCompile: true) => Template;
  };
  export default environment;
}
