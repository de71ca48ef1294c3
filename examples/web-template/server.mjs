import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'

const headers = { 'content-type': 'text/html', 'x-started-at': new Date().toISOString() }
createServer((_, response) => response.writeHead(200, headers).end(readFileSync('index.html'))).listen(3000)
