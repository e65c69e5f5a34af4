<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.adder</groupId>
    <artifactId>adder-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>adder-cuda</artifactId>
  <description>The back end for NVIDIA GPUs.</description>

  <properties>
    <javadoc.classPath>false</javadoc.classPath>
    <module.name>dev.adder.cuda</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.adder</groupId>
      <artifactId>adder-core</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <!-- The CPU and the GPU kernels share one decoder for each weight format. -->
        <directory>../adder-core/src/main/c</directory>
        <includes>
          <include>formats.h</include>
          <include>indexed.h</include>
        </includes>
        <targetPath>dev/adder/cuda</targetPath>
      </resource>
    </resources>
  </build>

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
