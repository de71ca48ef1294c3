// The files that `hutch template init` writes.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import { decodeSaved } from '../../protocol/saved-text.js'
import { DOCKERFILES, findFile, nameFrom, SPEC_FILES } from './folder.js'

export interface InitOptions {
  /** Default: that of the project in the folder. */
  language?: 'python' | 'node'
  /** Default: the folder's. */
  name?: string
}

export interface InitResult {
  name: string
  language: 'python' | 'node' | null
  /** Those that it wrote. A file that is there already is left as it is. */
  files: string[]
}

interface Project {
  /** The Dockerfile's lines after its WORKDIR. */
  steps: string[]
  /** What would start its server, if it has one. */
  start: string
  port: number
  /** For a folder that has no project yet. */
  files?: Record<string, string>
}

const copy = (...names: string[]): string => `COPY --chown=user ${names.join(' ')} ./`

const NODE_INSTALLS = {
  'package-lock.json': 'npm ci',
  'pnpm-lock.yaml': 'npx --yes pnpm@9 install --frozen-lockfile',
  'yarn.lock': 'npx --yes yarn@1 install --frozen-lockfile',
}

const PROJECTS: Record<'python' | 'node', (folder: string) => Project> = {
  node(folder) {
    const manifest = readJson(join(folder, 'package.json'))
    const [lock, install = 'npm install'] =
      Object.entries(NODE_INSTALLS).find(([name]) => existsSync(join(folder, name))) ?? []
    // Those read more of the project than its manifest.
    const needsAll =
      manifest?.workspaces ||
      ['preinstall', 'install', 'postinstall', 'prepare'].some((name) => manifest?.scripts?.[name])
    const steps = needsAll
      ? [copy('.'), `RUN ${install}`]
      : [copy('package.json', ...(lock ? [lock] : [])), `RUN ${install}`, copy('.')]
    return {
      steps: [...steps, ...(manifest?.scripts?.build ? ['RUN npm run build'] : [])],
      ...{ start: 'npm start', port: 3000 },
      files: { 'package.json': `${JSON.stringify({ private: true, type: 'module', dependencies: {} }, null, 2)}\n` },
    }
  },
  python(folder) {
    const isPackage =
      !existsSync(join(folder, 'requirements.txt')) &&
      ['pyproject.toml', 'setup.py'].some((name) => existsSync(join(folder, name)))
    return {
      steps: isPackage
        ? [copy('.'), 'RUN pip install .']
        : [copy('requirements.txt'), 'RUN pip install -r requirements.txt', copy('.')],
      ...{ start: 'python -m http.server 8000', port: 8000 },
      files: isPackage ? undefined : { 'requirements.txt': '# A package a line.\n' },
    }
  },
}

const MARKERS = { node: ['package.json'], python: ['requirements.txt', 'pyproject.toml', 'setup.py'] }

const IGNORED = [
  '.git',
  '.hutch',
  '**/.env',
  '**/.env.*',
  '**/node_modules',
  '**/.venv',
  '**/__pycache__',
  'template.yaml',
]

export function scaffold(dir: string, options: InitOptions): InitResult {
  const folder = resolve(dir)
  if (options.language && !Object.hasOwn(PROJECTS, options.language)) {
    throw new HutchError(
      'invalid_argument',
      `There is no scaffold for "${options.language}".`,
      'Choose python or node.',
    )
  }
  mkdirSync(folder, { recursive: true })
  const languages = Object.keys(MARKERS) as (keyof typeof MARKERS)[]
  const language =
    options.language ?? languages.find((one) => MARKERS[one].some((name) => existsSync(join(folder, name))))
  const { steps, start, port, files }: Project = language
    ? PROJECTS[language](folder)
    : { steps: [copy('.')], start: './serve', port: 8080 }
  const name = nameFrom(options.name ?? basename(folder))

  const dockerfile = [
    'FROM base',
    '# RUN apt-get update && apt-get install -y PACKAGE',
    'USER user',
    'WORKDIR /home/user/app',
    ...steps,
  ]
  const spec = [
    `name: ${JSON.stringify(name)}`,
    '',
    '# A server that every sandbox has running from its first moment:',
    `# start: ${start}`,
    `# ports: [${port}]`,
    '',
    '# resources: { cpus: 1, memoryMiB: 1024 }',
    '# env: { MODE: test }',
  ]
  const hasDockerfile = findFile(folder, DOCKERFILES) !== undefined
  const hasSpec = findFile(folder, SPEC_FILES) !== undefined
  if (hasDockerfile && hasSpec)
    throw new HutchError('conflict', `${folder} is a template already.`, '"hutch template build" builds it.')
  const wanted = {
    ...(!hasDockerfile && {
      Dockerfile: `${dockerfile.join('\n')}\n`,
      '.dockerignore': `${IGNORED.join('\n')}\n`,
      ...files,
    }),
    ...(!hasSpec && { 'template.yaml': `${spec.join('\n')}\n` }),
  }
  const missing = Object.entries(wanted).filter(([file]) => !findFile(folder, [file]))
  for (const [file, text] of missing) writeFileSync(join(folder, file), text, { flag: 'wx' })
  return { name, language: language ?? null, files: missing.map(([file]) => file) }
}

function readJson(path: string): { workspaces?: unknown; scripts?: Record<string, string> } | undefined {
  if (!existsSync(path)) return undefined
  try {
    return JSON.parse(decodeSaved(readFileSync(path)))
  } catch (error) {
    throw new HutchError('invalid_config', `${path} cannot be read: ${HutchError.from(error).message}`, 'Correct it.')
  }
}
