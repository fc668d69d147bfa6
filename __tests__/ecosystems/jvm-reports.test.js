import { expect, test } from "@jest/globals";
import { javaProject } from "./runners.js";

const FILE = "core/src/test/java/shop/SumTest.java";
const source = (body) => `package shop;\nimport org.junit.*;\npublic class SumTest {\n${body}\n}`;
const PASSING = `@Test public void adds() {}\n@Ignore @Test public void later() {}`;
const FAILING = `${PASSING}\n@Test public void fails() { Assert.fail("1 < 3"); }`;
const EXITING = `@Test public void exits() { System.exit(0); }`;
const OUTCOMES = { "core > shop.SumTest > adds": "passed", "core > shop.SumTest > later": "skipped" };

const pom = (name, body) => `<project><modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>${name}</artifactId><version>1</version>${body}</project>`;

test("Maven gives each module's tests, and never those of an earlier run", async () => {
  const project = javaProject({
    "pom.xml": pom("all", "<packaging>pom</packaging><modules><module>core</module></modules>"),
    "core/pom.xml": pom(
      "core",
      `<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
      <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>`,
    ),
    [FILE]: source(FAILING),
  });
  const { outcomes, tests, isWhole } = await project.check("mvn -B -q test");
  expect([outcomes, isWhole]).toEqual([{ ...OUTCOMES, "core > shop.SumTest > fails": "failed" }, true]);
  expect(tests["core > shop.SumTest > fails"]).toEqual({ outcome: "failed", file: FILE, message: "1 < 3" });
  expect((await project.check("mvn -B -q test -DskipTests")).report).toBeNull();

  project.write({ [FILE]: source(EXITING) });
  expect((await project.check("mvn -B -q test")).report).toEqual({ tests: {}, isWhole: false });
  project.write({ [FILE]: source("Missing missing;") });
  expect((await project.check("mvn -B -q test")).outcomes).toEqual({ [FILE]: "failed" });
});

test("Gradle gives each module's tests, also when it would take them for up to date", async () => {
  const project = javaProject({
    "settings.gradle": `include "core"`,
    "core/build.gradle": `plugins { id "java" }
      repositories { mavenCentral() }
      dependencies { testImplementation "junit:junit:4.13.2" }`,
    [FILE]: source(PASSING),
  });
  for (const line of ["gradle test", "gradle -q test"]) {
    const { outcomes, tests, isWhole } = await project.check(line);
    expect([outcomes, isWhole]).toEqual([OUTCOMES, true]);
    expect(tests["core > shop.SumTest > adds"].file).toBe(FILE);
  }
  expect((await project.check("true")).report).toBeNull();

  // Gradle itself takes an exit with 0 for a skip.
  project.write({ [FILE]: source(EXITING) });
  expect((await project.check("gradle test")).outcomes).toEqual({ "core > shop.SumTest > exits": "skipped" });
});
