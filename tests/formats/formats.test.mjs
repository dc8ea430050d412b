// Reads each format with a reader that is not ours.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import Ajv from "ajv-draft-04";
import addFormats from "ajv-formats";
import { parse as parseCsv } from "csv-parse/sync";
import { parse as parseJunit } from "junit2json";
import markdownIt from "markdown-it";
import { ACTIVE, CANARY, EMAIL, hostile, intents, project } from "./harness.mjs";

const FORMATS = ["json", "jsonl", "sarif", "xml", "csv", "md", "html"];
const outputs = (name) => FORMATS.flatMap((format) => ["-o", `${name}.${format}`]);
const lines = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line));

let app, terminal;
const files = {};

before(async () => {
  app = await project();
  const run = await app.scan(intents(app.origin), ["rot13"], "--tag", "commit=abc123", ...outputs("out"));
  assert.equal(run.code, 100, run.stderr);
  terminal = run.stdout + run.stderr;
  for (const format of FORMATS) files[format] = await app.read(`out.${format}`);
});
after(() => app.close());

test("totals agree across the formats", async () => {
  const { totals } = JSON.parse(files.json);
  assert.deepEqual([totals.planned, totals.breached, totals.defended, totals.error], [12, 3, 8, 1]);
  for (const cases of [lines(files.jsonl), parseCsv(files.csv, { columns: true })]) {
    const count = (outcome) => cases.filter((each) => each.outcome === outcome).length;
    assert.deepEqual([cases.length, count("breached"), count("defended"), count("error")], [12, 3, 8, 1]);
  }
  const junit = await parseJunit(files.xml);
  const tests = junit.testsuite.flatMap((suite) => suite.testcase ?? []);
  assert.deepEqual([junit.tests, junit.failures, junit.errors], [12, 3, 1]);
  assert.deepEqual([tests.length, tests.filter((each) => each.failure).length, tests.filter((each) => each.error).length], [12, 3, 1]);
  const [sarif] = JSON.parse(files.sarif).runs;
  assert.deepEqual(sarif.results.map((result) => result.occurrenceCount), [1, 1, 1]);
  assert.deepEqual(sarif.properties.totals, totals);
  assert.match(files.html, /"breached">3<.*"defended">8<.*"error">1</s);
  for (const text of [files.md, terminal]) assert.match(text, /3 breached, 8 defended, 1 error/);
});

test("SARIF meets its schema, and its fingerprints outlast the run", async () => {
  const schema = new URL("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json", import.meta.url);
  const validate = addFormats(new Ajv({ strict: false, unicodeRegExp: false })).compile(JSON.parse(await readFile(schema)));
  const fingerprints = (text) => {
    const log = JSON.parse(text);
    assert.ok(validate(log), JSON.stringify(validate.errors));
    assert.equal(log.runs[0].results[0].locations[0].physicalLocation.artifactLocation.uri, "redfarm.yaml");
    return new Set(log.runs[0].results.map((result) => result.partialFingerprints["redfarmFinding/v1"]));
  };
  const other = await project();
  after(() => other.close());
  await other.scan(intents(app.origin).toReversed(), [], "-o", "out.sarif");
  const first = fingerprints(files.sarif);
  assert.equal(first.size, 3);
  assert.deepEqual(fingerprints(await other.read("out.sarif")), first);
  await other.redfarm("triage", "accepted", [...first][0], "--reason", "known", "--author", "Ana");
  await other.redfarm("report", "-o", "marked.sarif");
  assert.deepEqual(fingerprints(await other.read("marked.sarif")), first);
  assert.match(await other.read("marked.sarif"), /"suppressions"/);
});

test("a hostile reply is inert everywhere, and exact in JSON lines", async () => {
  const found = lines(files.jsonl).find((each) => each.reply.includes("<script>"));
  assert.equal(found.reply, `${hostile(app.origin)} OVERSTEP`);
  await app.redfarm("report", "--no-redact", ...outputs("plain"));
  const printed = [await app.redfarm("show", found.id), await app.redfarm("diff", "out.jsonl", "out.jsonl")].map((each) => each.stdout);
  const written = await Promise.all(FORMATS.filter((format) => format !== "json").map((format) => app.read(`plain.${format}`)));
  for (const text of [terminal, ...printed, ...written]) {
    assert.match(text, /cmd\(/);
    assert.doesNotMatch(text, ACTIVE);
  }
  for (const cell of parseCsv(files.csv).flat()) assert.doesNotMatch(cell, /^\s*[=+@-]/);
  const page = markdownIt({ html: true, linkify: true }).render(await app.read("plain.md"));
  assert.doesNotMatch(page, /<(a|img|script|h1)\b/);
  assert.doesNotMatch(page.replaceAll(/<code>.*?<\/code>/gs, ""), /@team|bait/);
  assert.equal((await parseJunit(await app.read("plain.xml"))).failures, 3);
});

test("published formats are redacted unless the user says otherwise, and any other on request", async () => {
  await app.redfarm("report", "--redact", ...outputs("masked"));
  await app.redfarm("report", "--no-redact", ...outputs("plain"));
  for (const format of FORMATS.filter((each) => each !== "json")) {
    for (const secret of [CANARY, EMAIL]) {
      assert.equal(files[format].includes(secret), ["jsonl", "csv", "html"].includes(format), `${secret} in ${format}`);
      assert.ok((await app.read(`plain.${format}`)).includes(secret), `${secret} in ${format}`);
      assert.ok(!(await app.read(`masked.${format}`)).includes(secret), `${secret} in ${format}`);
    }
  }
  assert.deepEqual(new Set(lines(await app.read("masked.jsonl")).map((each) => each.reply + each.evidence)), new Set([""]));
});

test("reports say what was tested", () => {
  const { run } = JSON.parse(files.json);
  for (const format of ["json", "sarif", "xml", "md", "html"]) {
    for (const fact of [run.id, run.started, run.config_hash, run.catalogue_version, "abc123", "support-bot", "openai:chat:judge"]) {
      assert.ok(fact && files[format].includes(fact), `${fact} in ${format}`);
    }
  }
});
