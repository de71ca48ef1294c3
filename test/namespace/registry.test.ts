// Images, from Debian's docker-registry and from archives.
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Sandbox, Template } from 'hutch'
import { expect, test } from 'vitest'
import { hostArchitecture } from '../../src/templates/architecture.js'
import { folderWith } from '../support/folders.js'
import { Home, sh } from '../support/hutch.js'
import { archiveOf, busyboxLayer, digestOf, imageOf, indexOf, LOGIN, startRegistry, tarOf } from '../support/images.js'
import { site } from '../support/web.js'

const registry = await startRegistry()
const busybox = busyboxLayer()
const imageWith = (files, config = {}) => imageOf([busybox, tarOf(files)], config)

const home = new Home({ REGISTRY_PASSWORD: LOGIN.password })
const configure = (templates = {}) =>
  home.configure(JSON.stringify({ sandbox: { backend: 'namespace' }, pool: { size: 0 }, templates }))
configure()
const connection = { clientEnv: home.env, onProgress() {} }
const from = (image: string, rest = '', options = {}) =>
  Template.build(folderWith({ Dockerfile: `FROM ${image}\n${rest}`, ...options.files }), {
    ...{ ...connection, name: 'pulled', onProgress: options.onProgress ?? connection.onProgress },
  })

async function outputOf(template: Promise<{ name: string }>, command: string): Promise<string> {
  await using sandbox = await Sandbox.create({ ...connection, template: (await template).name })
  return await sh(sandbox, command)
}

test("an index gives this host's image, with its whiteouts and settings, though it has no libc and no Node", async () => {
  const lower = tarOf({ 'data/gone': '', 'data/kept': 'a', 'opaque/old': '', 'etc/passwd': 'www:x:33:33::/:/bin/sh\n' })
  const upper = tarOf({ 'data/.wh.gone': '', 'opaque/.wh..wh..opq': '', 'opaque/new': '' })
  const config = { Env: ['A=b=c'], WorkingDir: '/data', User: 'www', Cmd: ['sh'] }
  const foreign = imageOf([tarOf({ foreign: '' })], {}, 's390x')
  const name = await registry.push('team/tiny', indexOf(foreign, imageOf([busybox, lower, upper], config)), 'v1')

  await using sandbox = await Sandbox.create({
    ...connection,
    template: (await from(name, 'RUN id -u > /tmp/id')).name,
  })
  expect(await sh(sandbox, 'echo $A $PWD * /opaque/* $(id -u) $(cat /tmp/id)')).toBe('b=c /data kept /opaque/new 33 33')
  expect(await sh(sandbox, 'find /bin /lib /usr -name "libc*" -o -name node; true')).toBe('')
  expect(await sandbox.files.read('kept')).toBe('a')
  await expect(sandbox.runCode('1', { language: 'javascript' })).rejects.toThrow('This template has no node')
  expect(registry.tokenRequests.at(-1).url).toBe('/token?service=registry&scope=repository%3Ateam%2Ftiny%3Apull')

  await expect(from(await registry.push('foreign', indexOf(foreign)))).rejects.toThrow(
    `is for linux/s390x, and this host needs linux/${hostArchitecture().debian}`,
  )
  await expect(from(`${registry.host}/team/tiny:v2`)).rejects.toThrow(/line 1: The registry has no image .*tiny:v2/)
})

test('an image that exposes a port starts its server', async () => {
  const config = { Entrypoint: ['httpd', '-f'], Cmd: ['-p', '80', '-h', '/www'], ExposedPorts: { '80/tcp': {} } }
  const { name } = await from(await registry.push('web', imageWith({ 'www/index.html': 'served' }, config)))
  await using sandbox = await Sandbox.create({ ...connection, template: name })
  expect(await (await fetch(await sandbox.getUrl(80))).text()).toBe('served')
})

test('a tag is followed when it moves, and a digest is not', async () => {
  const first = imageWith({ version: 'first' })
  const name = await registry.push('moving', first)
  const copy = 'RUN cat /version > /copy'
  await from(name, copy)
  expect((await from(name, copy)).steps).toEqual({ run: 0, cached: 1 })
  await registry.push('moving', imageWith({ version: 'second' }))
  expect(await outputOf(from(name, copy), 'cat /copy')).toBe('second')
  expect(await outputOf(from('base', `COPY --from=${name}@${digestOf(first.bytes)} /version /`), 'cat /version')).toBe(
    'first',
  )
})

test('a private image needs the login from config.yaml, and a bare name the registry that is set there', async () => {
  await registry.push('private/app', imageWith({ mine: 'private' }))
  await expect(from(`${registry.host}/private/app`)).rejects.toMatchObject({ code: 'unauthorized' })
  const login = { username: LOGIN.username, password: 'env:REGISTRY_PASSWORD' }
  configure({ registry: registry.host, registries: { [registry.host]: login } })
  expect(await outputOf(from('private/app'), 'cat /mine')).toBe('private')
  configure()
})

test.each(['layer', 'config', 'manifest'])('a %s that does not match its digest is refused', async (kind) => {
  const image = imageWith({ [kind]: `${Math.random()}` }, { Env: ['A=1'] })
  const name = await registry.push(`bad-${kind}`, indexOf(image))
  const path = registry.pathOf({ manifest: image, config: image.parts[0], layer: image.parts[2] }[kind])
  const bytes = readFileSync(path)
  // Each stays well formed: the time in a gzip header, or a character in a string.
  bytes[kind === 'layer' ? 4 : bytes.indexOf(kind === 'config' ? 'A=1' : 'gzip')] ^= 2
  writeFileSync(path, bytes)
  await expect(from(name)).rejects.toThrow(`has a ${kind} that does not match its digest`)
})

test('a layer that leads outside the image is refused, and one that only points there stays inside', async () => {
  const outside = folderWith({ victim: 'safe' })
  await expect(from(await registry.push('evil', imageWith({ '../escape': '' })))).rejects.toMatchObject({
    code: 'unsafe_path',
  })
  const name = await registry.push('sly', imageWith({ way: { link: outside }, 'way/victim': 'inside' }))
  expect([await outputOf(from(name), 'cat /way/victim'), readFileSync(join(outside, 'victim'), 'utf8')]).toEqual([
    'inside',
    'safe',
  ])
})

test('a token does not follow a redirect to where the blobs are', async () => {
  const image = imageWith({ far: `${Math.random()}` })
  const store = await site(
    Object.fromEntries(image.parts.map(({ bytes }) => [`/${digestOf(bytes)}`, (_, response) => response.end(bytes)])),
  )
  const front = await site({
    '/token': (_, response) => response.end('{ "access_token": "planted" }'),
    '/v2'({ url, headers }, response) {
      if (headers.authorization !== 'Bearer planted')
        response.writeHead(401, { 'www-authenticate': `Bearer realm="${front.url}/token"` }).end()
      else if (url.includes('manifests')) response.end(image.bytes)
      else response.writeHead(307, { location: `${store.url}/${url.split('/').at(-1)}` }).end()
    },
  })
  await from(`${front.host}/app`)
  expect(store.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined, undefined])
})

test('FROM and import take an OCI archive, and what docker save wrote before it wrote those', async () => {
  const archive = archiveOf(imageWith({ kind: 'oci' }))
  expect(await outputOf(from('./image.tar', '', { files: { 'image.tar': archive } }), 'cat /kind')).toBe('oci')
  const saved = tarOf({
    'manifest.json': JSON.stringify([{ Config: 'c.json', Layers: ['1/layer.tar', '2/layer.tar'] }]),
    ...{ 'c.json': '{ "config": { "Env": ["KIND=saved"] } }', '1/layer.tar': busybox, '2/layer.tar': tarOf({}) },
  })
  const imported = Template.import(join(folderWith({ 'Old Image.tar': saved }), 'Old Image.tar'), connection)
  expect([(await imported).name, await outputOf(imported, 'echo $KIND')]).toEqual(['old-image', 'saved'])
})

test('FROM scratch gives a sandbox with only what is copied in', async () => {
  const name = await registry.push('tools', imageOf([busybox]))
  const template = await from('scratch', `COPY --from=${name} /bin/busybox /\nRUN ["/busybox", "touch", "/made"]`)
  await using sandbox = await Sandbox.create({ ...connection, template: template.name })
  expect(await sh(sandbox, '/busybox ls /made; test ! -e /bin/sh')).toBe('/made')
})

test('with the registry down, a rebuild uses what it last said', async () => {
  const name = await registry.push('last', imageWith({ last: '' }))
  const { version } = await from(name)
  registry.child.kill('SIGKILL')
  await once(registry.child, 'exit')
  const notices = []
  expect((await from(name, '', { onProgress: ({ text }) => notices.push(text) })).version).toBe(version)
  expect(notices.join()).toContain('The last known version')
  await expect(from(`${registry.host}/never`)).rejects.toMatchObject({ code: 'connection_refused' })
})
