// A server in the sandbox, reached from outside it.
import { Sandbox } from 'hutch'

await using sandbox = await Sandbox.create()
await sandbox.files.write('site/index.html', '<h1>Served from a sandbox</h1>')

const server = await sandbox.commands.start('python -u -m http.server 8000', { cwd: 'site' })
for await (const text of server.stdout) if (text.includes('Serving')) break

const response = await fetch(await sandbox.getUrl(8000))
console.log(await response.text())
