<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.adder</groupId>
    <artifactId>adder-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>adder-examples</artifactId>
  <description>Programs that show the library, from which the manual takes its snippets.</description>

  <properties>
    <maven.javadoc.skip>true</maven.javadoc.skip>
    <module.name>dev.adder.examples</module.name>
    <maven.deploy.skip>true</maven.deploy.skip>
    <maven.install.skip>true</maven.install.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.adder</groupId>
      <artifactId>adder-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.adder</groupId>
      <artifactId>adder-langchain4j</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>tests</id>
      <activation>
        <property>
          <name>!maven.test.skip</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>dev.adder</groupId>
          <artifactId>adder-core</artifactId>
          <version>${project.version}</version>
          <type>test-jar</type>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
