# `vagrant up` gives a machine on which the default fabric is running. docs/vagrant.md lists the overrides.

Vagrant.require_version ">= 2.3"

setting = lambda do |name, default|
  value = ENV.fetch("MRCLAB_#{name}", "").strip
  value.empty? ? default : value
end
number = lambda do |name, default, range|
  value = Integer(setting.call(name, default.to_s), 10, exception: false)
  unless range.cover?(value)
    $stderr.puts "MRCLAB_#{name} is '#{ENV["MRCLAB_#{name}"]}'; give a whole number from #{range.min} to #{range.max}"
    exit 2
  end
  value
end

box = setting.call("BOX", nil)
cpus = number.call("CPUS", 4, 1..256)
memory_mib = number.call("MEMORY", 4096, 1024..1_048_576)
port = number.call("PORT", 8642, 1024..65_535)
topology = setting.call("TOPOLOGY", "default").tr("\\", "/")

Vagrant.configure("2") do |config|
  config.vm.hostname = "mrclab"
  # Bento builds for both x86-64 and ARM.
  config.vm.box = box || "bento/debian-12"
  config.vm.box_version = setting.call("BOX_VERSION", nil)
  config.vm.network "forwarded_port", guest: port, host: port, host_ip: "127.0.0.1"

  config.vm.provider "virtualbox" do |virtualbox|
    virtualbox.cpus = cpus
    virtualbox.memory = memory_mib
  end

  config.vm.provider "libvirt" do |libvirt, override|
    libvirt.cpus = cpus
    libvirt.memory = memory_mib
    override.vm.box = box || "debian/bookworm64"
    # Its default is NFS, which needs a server on the host and hangs behind a firewall.
    override.vm.synced_folder ".", "/vagrant", type: "rsync", rsync__exclude: [".git/", ".venv/", ".*_cache/"]
  end

  # These two, and VirtualBox from 7.1, run on Apple silicon.
  config.vm.provider "vmware_desktop" do |vmware|
    vmware.vmx["numvcpus"] = cpus.to_s
    vmware.vmx["memsize"] = memory_mib.to_s
  end

  config.vm.provider "parallels" do |parallels|
    parallels.cpus = cpus
    parallels.memory = memory_mib
  end

  # A forwarded port arrives at the guest's network interface, not at its loopback.
  config.vm.provision "shell", inline: "sh /vagrant/provision/install.sh", env: {
    "MRCLAB_TOPOLOGY" => topology, "MRCLAB_PORT" => port.to_s, "MRCLAB_LISTEN" => "0.0.0.0"
  }

  config.vm.post_up_message = <<~MESSAGE
    The lab is running.
      vagrant ssh                          a shell, with the first commands to try
      vagrant ssh -c "sudo mrclab-page"    the address of the live page, with its token
  MESSAGE
end
