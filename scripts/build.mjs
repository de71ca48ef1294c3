// Bundles the SDK, the CLI, the daemon, the app and the guest agent into dist/, with the SDK's types.
import { execFileSync } from 'node:child_process'
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { build } from 'esbuild'
import { build as buildPages } from 'vite'
import { BUILD_STAMP, ROOT, sourceStamp } from './stamps.mjs'

/** @type {import('esbuild').BuildOptions} */
const common = {
  absWorkingDir: ROOT,
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20.19',
  logLevel: 'warning',
}

/** Libraries mark modules for React's server components, which mean nothing here. @type {import('rollup').WarningHandlerWithDefault} */
const onwarn = (warning, warn) => (warning.code === 'MODULE_LEVEL_DIRECTIVE' ? undefined : warn(warning))

const stamp = sourceStamp()
rmSync(`${ROOT}/dist`, { recursive: true, force: true })
await Promise.all([
  build({
    ...common,
    entryPoints: {
      index: 'src/sdk/index.ts',
      cli: 'src/cli/main.ts',
      packages: 'src/cli/packages.ts',
      apply: 'src/cli/apply-main.ts',
      e2b: 'src/e2b/index.ts',
      'e2b-code-interpreter': 'src/e2b/code-interpreter.ts',
    },
    packages: 'external',
    splitting: true,
    // Flat, because chunks find daemon.js and ../demo from their own place.
    chunkNames: 'chunk-[hash]',
  }),
  // One file starts sooner than hundreds of modules. Some of them call require.
  build({
    ...common,
    entryPoints: { daemon: 'src/server/main.ts' },
    // Native, or large and seldom needed.
    external: [
      'better-sqlite3',
      '@napi-rs/keyring',
      '@aws-sdk/*',
      '@modelcontextprotocol/*',
      '@peculiar/*',
      'prom-client',
      'reflect-metadata',
      'undici',
    ],
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url)" },
  }),
  build({
    ...common,
    entryPoints: ['src/gateway/main.ts'],
    outdir: 'dist/gateway',
    packages: 'external',
    splitting: true,
  }),
  build({ ...common, entryPoints: ['src/ghosts/tools/page-worker.ts'], packages: 'external' }),
  buildPages({
    ...{ configFile: false, root: `${ROOT}/src/web`, base: '/app/', logLevel: 'warn' },
    // Its content security policy takes nothing inline.
    build: {
      outDir: `${ROOT}/dist/web`,
      emptyOutDir: false,
      assetsInlineLimit: 0,
      target: 'es2022',
      rollupOptions: { onwarn },
    },
  }),
  build({
    ...common,
    platform: 'browser',
    target: 'es2022',
    entryPoints: { 'web/worker': 'src/web/worker/worker.ts' },
  }),
  // The guest has no node_modules.
  build({ ...common, entryPoints: { 'agent/agent': 'src/guest/main.ts' }, outExtension: { '.js': '.mjs' } }),
  build({
    ...common,
    entryPoints: {
      'agent/browser': 'src/kernels/browser/main.ts',
      'agent/node-kernel': 'src/kernels/node/main.ts',
      'agent/typescript': 'src/kernels/node/typescript.ts',
    },
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    minify: true,
  }),
])
for (const entry of readdirSync(`${ROOT}/src/kernels`, { withFileTypes: true })) {
  if (entry.isFile()) copyFileSync(`${ROOT}/src/kernels/${entry.name}`, `${ROOT}/dist/agent/${entry.name}`)
}
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.types.json'], {
  cwd: ROOT,
  stdio: ['ignore', 2, 2],
})

// `await using` needs these in a program whose own tsconfig does not ask for them.
const types = `${ROOT}/dist/types/sdk/index.d.ts`
writeFileSync(types, `/// <reference lib="esnext.disposable" />\n${readFileSync(types, 'utf8')}`)
writeFileSync(BUILD_STAMP, stamp)
